"""Learns how a server differs from what was assumed, from what it refuses and from what it counts."""
