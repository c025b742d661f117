"""A full-screen terminal agent for any model server, local ones first."""

__version__ = "0.1.0"
