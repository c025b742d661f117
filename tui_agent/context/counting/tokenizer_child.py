"""Reads a JSON list of texts, and prints their token counts. It runs as its own process."""

import json
import os
import sys

import tiktoken

PIECE = 8000  # A megabyte of spaces in one piece crashes the encoder.


def main() -> None:
    encoding = tiktoken.get_encoding("o200k_base")

    def count(text: str) -> int:
        return sum(len(encoding.encode_ordinary(text[at : at + PIECE])) for at in range(0, len(text), PIECE))

    print(json.dumps([count(text) for text in json.load(sys.stdin)]), flush=True)
    os._exit(0)  # Freeing the vocabulary would take as long as the count.


if __name__ == "__main__":
    main()
