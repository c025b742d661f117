"""The front end for -p: the answer on stdout, progress on stderr, questions on the terminal."""
