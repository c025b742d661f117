"""What the model is told beyond the conversation: instructions, skills, memories and attached files."""
