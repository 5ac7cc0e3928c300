"""What a decorator records about a function, and where the worker finds it."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType, FunctionType, ModuleType
from typing import Any, Literal, ParamSpec, TypeVar

from tablecast._errors import kind_of
from tablecast.conn._declaration import Declaration

P = ParamSpec("P")
R = TypeVar("R")

_ON_FUNCTION = "__tablecast_definition__"
_ON_MODULE = "__tablecast_definitions__"


@dataclass(frozen=True)
class Settings:
    """A decorator's arguments."""

    kind: Literal["publisher", "stream_publisher", "transformer", "subscriber"]
    connector: Declaration | None
    inputs: list[str]
    outputs: list[str]
    options: dict[str, Any]  # The rest, in the worker protocol's form.

    def decorate(self, function: Callable[P, R]) -> Callable[P, R]:
        if not inspect.isfunction(inspect.unwrap(function)):
            raise TypeError(f"@{self.kind} must decorate a function, not {kind_of(function)}")

        # A wrapper, so that one function can be decorated several times under different names.
        @functools.wraps(function)
        def decorated(*args: P.args, **kwargs: P.kwargs) -> R:
            return function(*args, **kwargs)

        frame = _importing_frame()
        definition = Definition(self, function, frame.f_lineno if frame else 0)
        setattr(decorated, _ON_FUNCTION, definition)
        if frame:
            frame.f_globals.setdefault(_ON_MODULE, []).append(definition)
        return decorated


@dataclass(frozen=True, eq=False)
class Definition:
    settings: Settings
    function: Callable[..., Any]
    line: int


def definitions_in(module: ModuleType) -> list[Definition]:
    """Those made while the module's own top level ran: not those it imported, but those that a factory made for it."""
    return list(vars(module).get(_ON_MODULE, []))


def definition_of(value: object) -> Definition | None:
    # Statically for other objects, since a mock or a proxy answers to any name.
    lookup = getattr if isinstance(value, FunctionType) else inspect.getattr_static
    definition = lookup(value, _ON_FUNCTION, None)
    return definition if isinstance(definition, Definition) else None


def _importing_frame() -> FrameType | None:
    frame = inspect.currentframe()
    while frame and (frame.f_code.co_name, frame.f_code.co_filename) != ("<module>", frame.f_globals.get("__file__")):
        frame = frame.f_back
    return frame
