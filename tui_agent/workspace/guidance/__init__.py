"""What is done for a small model on the project's side. It is imported only for one."""
