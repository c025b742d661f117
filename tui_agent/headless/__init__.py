"""The front ends with no screen: -p, the streaming API and --doctor."""
