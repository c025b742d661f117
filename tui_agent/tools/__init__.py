"""What the model can do: one file a tool, and in `toolbox` the path that every call takes."""
