"""The user's machine: commands on their own terminals, their output, and what may run unasked."""
