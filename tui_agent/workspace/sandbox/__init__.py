"""The operating-system sandbox behind `--mode auto`."""
