"""The sandbox's only way to a network: a proxy for hosts, and single ports passed through its wall."""
