"""Makes room when the window is nearly full."""
