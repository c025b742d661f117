"""--acp: the agent in an editor, over version 1 of the Agent Client Protocol."""
