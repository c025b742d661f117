"""One file a wire protocol: how a request is written, and how its reply is read."""
