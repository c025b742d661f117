"""Decides whether a call may go ahead: by the mode, by the allow rules, or by asking the user."""
