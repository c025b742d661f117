"""Talks to model servers: one file a wire protocol, over one transport."""
