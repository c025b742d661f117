"""Downloads a model and serves it on this machine, for --local."""
