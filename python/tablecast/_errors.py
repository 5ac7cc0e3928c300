"""Wording shared by the package's error messages."""


class FunctionError(Exception):
    """A function breaks one of Tablecast's own rules. The worker reports the message without the class's name."""


def kind_of(value: object) -> str:
    """Names a wrong value's type for a message, without showing the value."""
    if isinstance(value, type):
        return f"the class {value.__name__}"
    return "None" if value is None else type(value).__name__


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
