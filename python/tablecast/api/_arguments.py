"""Checks the Python types of decorators' arguments. The server checks their values."""

from tablecast._errors import kind_of


def check_text(option: str, value: object) -> None:
    if not isinstance(value, str):
        raise TypeError(f"'{option}' must be a string, not {kind_of(value)}")


def text_list(option: str, value: object) -> list[str]:
    if isinstance(value, str):
        raise TypeError(f"'{option}' must be a list, not a string. Write [{value!r}]")
    if not isinstance(value, list | tuple):
        raise TypeError(f"'{option}' must be a list of strings, not {kind_of(value)}")
    for index, item in enumerate(value):
        check_text(f"{option}[{index}]", item)
    return list(value)
