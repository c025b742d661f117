"""Turns messages, Markdown, code and command output into styled lines. No widgets."""
