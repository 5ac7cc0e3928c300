"""The class of column expressions, for annotations."""

from polars import Expr

__all__ = ["Expr"]
