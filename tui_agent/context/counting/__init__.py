"""How many tokens the context holds, and what they have cost."""
