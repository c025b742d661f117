"""`make bench`, or `make bench ARGS="rounds paste"` for some."""

import asyncio
import sys

from tests.bench import editors, interfaces, screens, speed, tokens, wide

for benchmark in (*speed.ALL, *screens.ALL, *tokens.ALL, *editors.ALL, *wide.ALL, *interfaces.ALL):
    if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
        asyncio.run(benchmark())
