"""Runs commands on terminals of their own, and keeps all that they print."""
