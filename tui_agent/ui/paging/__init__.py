"""Scrolls, searches and selects in a document of any size, at the cost of the rows in view."""
