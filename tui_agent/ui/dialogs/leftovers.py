"""Drops the references by which Textual would keep every closed dialog, and all that it drew, in memory."""

from typing import Any

from textual._styles_cache import StylesCache
from textual.app import App


def release(app: App[Any]) -> None:
    StylesCache.get_inner_outer.cache_clear()  # It is keyed by each widget's cache of rendered rows.
    for watchers in getattr(app, "__watchers", {}).values():  # Each text box watches the theme.
        watchers[:] = [(node, callback) for node, callback in watchers if node.is_attached]
