"""The slash commands. Each is a coroutine, and its docstring is its help."""
