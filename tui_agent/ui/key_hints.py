"""A row of keys, each with what it does."""

from collections.abc import Mapping

from textual.content import Content

GAP = "  "


def hint(key: str, action: str, colour: str = "$primary") -> Content:
    return Content.assemble((key, f"bold {colour}"), (f" {action}", "$foreground-muted"))


def in_rows(keys: Mapping[str, str], width: int, colour: str = "$primary") -> Content:
    """No hint is broken across two."""
    rows: list[Content] = []
    for one in (hint(key, action, colour) for key, action in keys.items()):
        if rows and rows[-1].cell_length + len(GAP) + one.cell_length <= width:
            rows[-1] += Content(GAP) + one
        else:
            rows.append(one)
    return Content("\n").join(rows)
