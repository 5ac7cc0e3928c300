"""The error for a function that breaks one of Tablecast's own rules."""


class FunctionError(Exception):
    """The message says everything, so the worker reports it without the name of its class."""


def kind_of(value: object) -> str:
    """Names a wrong value's type for a message, without showing the value."""
    if isinstance(value, type):
        return f"the class {value.__name__}"
    return "None" if value is None else type(value).__name__
