"""Reviewing what the session changed: `/diff`."""
