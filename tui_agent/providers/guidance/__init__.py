"""For a small model: every reply is one step in a fixed form, and it is offered only the steps that make sense."""
