"""What each turn did to the files, and the way back."""
