"""One open session: its turns, its queue, undo and sub-agents. `agent.py` is all that a front end needs."""
