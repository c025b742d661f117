"""What may run, be read or be written without asking."""
