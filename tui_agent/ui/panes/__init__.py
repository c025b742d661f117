"""The widgets around the prompt."""
