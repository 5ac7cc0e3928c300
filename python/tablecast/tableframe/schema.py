"""A frame's column names and types, in order."""

from polars import Schema

__all__ = ["Schema"]
