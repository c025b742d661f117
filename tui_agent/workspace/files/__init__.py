"""Reads, edits and compares files, byte for byte."""
