import os
import sys

from tui_agent.cli import main

if sys.path[0] == os.getcwd():  # `python -m` put it there, and a model may write to it.
    del sys.path[0]
main()
