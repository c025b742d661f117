"""Everything that touches the project. `workspace.py` is the only door to it.

This package needs nothing but Python 3.10's standard library and `base`, so that it can run on another machine.
"""
