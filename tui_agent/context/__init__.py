"""What the model is sent, and how much room it takes."""
