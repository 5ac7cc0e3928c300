"""Recognises plans that compute each row from one row, for which Polars' two engines give the same rows."""

from typing import Any

import polars as pl

# Functions with the same result however the rows are split. Parsing dates is not one, as it may guess their format.
_FUNCTIONS = {
    *(f"BooleanFunction.{name}" for name in ("IsNull", "IsNotNull", "IsBetween", "Not")),
    *(f"StringFunction.{name}" for name in ("Lowercase", "Uppercase", "StartsWith", "EndsWith", "StripChars")),
    *(f"TemporalFunction.{name}" for name in ("Year", "Month", "Day", "Date")),
    "abs",
    "round",
    "fill_null",
}


def is_row_wise(frame: pl.LazyFrame) -> bool:
    """False if in doubt."""
    try:
        plan = frame._ldf.visit()
        while True:
            node = plan.view_current_node()
            match type(node).__name__:
                case "DataFrameScan":
                    return node.selection is None
                case "Filter":
                    expressions = [node.predicate]
                case "HStack":
                    expressions = node.exprs
                case "Select":
                    expressions = node.expr
                case "SimpleProjection" | "Slice":
                    expressions = []
                case _:
                    return False
            plan.set_node(node.input)
            if not all(_is_row_wise(plan, expression.node) for expression in expressions):
                return False
    except Exception:  # Polars cannot show every plan. One that is wrong fails again when it runs.
        return False


def _is_row_wise(plan: Any, index: int) -> bool:
    expression = plan.view_expression(index)
    match type(expression).__name__:
        case "Column":
            return True
        case "Literal":
            return type(expression.value).__name__ not in ("Series", "PySeries")
        case "BinaryExpr":
            operands = [expression.left, expression.right]
        case "Ternary":
            operands = [expression.predicate, expression.truthy, expression.falsy]
        case "Cast" if not expression.dtype.is_temporal():
            operands = [expression.expr]
        case "Function" if str(expression.function_data[0]) in _FUNCTIONS:
            operands = expression.input
        case _:
            return False
    return all(_is_row_wise(plan, operand) for operand in operands)
