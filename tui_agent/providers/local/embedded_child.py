"""Stands in for `llama-server` where only the xllamacpp wheel is installed. It runs as its own process."""

import argparse
import os
import signal

import xllamacpp


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("--model", "--alias", "--host"):
        parser.add_argument(name)
    for name in ("--port", "--ctx-size", "--parallel"):
        parser.add_argument(name, type=int)
    parser.add_argument("--jinja", action="store_true")
    options = parser.parse_args()

    settings = xllamacpp.CommonParams()
    settings.model.path, settings.model_alias = options.model, {options.alias}
    settings.hostnames, settings.port = [options.host], options.port
    settings.n_ctx, settings.n_parallel = options.ctx_size, options.parallel
    settings.use_jinja = options.jinja
    settings.api_keys = [os.environ["LLAMA_API_KEY"]]
    _serves_while_referenced = xllamacpp.Server(settings)
    signal.pause()


if __name__ == "__main__":
    main()
