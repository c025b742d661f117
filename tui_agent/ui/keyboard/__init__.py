"""Keys and pastes, on their way from the terminal to a widget or a command."""
