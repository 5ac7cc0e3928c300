"""The values that `ctx` keeps, in the tagged JSON of docs/worker-protocol.md."""

import enum
import json
import math
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from tablecast._errors import kind_of

# A dict takes three levels of JSON, and the server reads at most 100.
MAX_DEPTH = 30

_DECODERS: dict[str, Callable[[Any], Any]] = {
    "$int": int,
    "$float": float,
    "$decimal": Decimal,
    "$date": date.fromisoformat,
    "$datetime": datetime.fromisoformat,
    "$dict": lambda pairs: {decode(key): decode(value) for key, value in pairs},
}


def encode(value: object, depth: int = 0) -> Any:
    """Raises TypeError or ValueError for a value that would not come back equal."""
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
    match value:
        case enum.Enum():
            pass
        case int() if not -(2**63) <= value < 2**63:
            return {"$int": str(value)}
        case float() if not math.isfinite(value):
            return {"$float": str(float(value))}
        case None | str() | int() | float():
            return value
        case Decimal():
            return {"$decimal": str(value)}
        case datetime() if getattr(value, "nanosecond", 0):
            raise ValueError("a datetime cannot keep nanoseconds. Keep the timestamp as an int or a string")
        case datetime():
            return {"$datetime": value.isoformat()}
        case date():
            return {"$date": value.isoformat()}
        case list():
            return [encode(item, depth + 1) for item in value]
        case dict():
            return {"$dict": [[encode(key, depth + 1), encode(item, depth + 1)] for key, item in value.items()]}
    raise TypeError(
        f"{kind_of(value)} is not one of str, int, float, bool, None, date, datetime, Decimal, list and dict"
    )


def decode(encoded: Any) -> Any:
    if isinstance(encoded, list):
        return [decode(item) for item in encoded]
    if isinstance(encoded, dict):
        ((tag, content),) = encoded.items()
        return _DECODERS[tag](content)
    return encoded


def stored_size(name: str, encoded: Any) -> int:
    """Raises ValueError for text that is not valid Unicode."""
    return len((name + json.dumps(encoded, ensure_ascii=False, separators=(",", ":"))).encode())
