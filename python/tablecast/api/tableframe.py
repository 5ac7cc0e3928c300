"""Another name for `tablecast.tableframe` and its submodules."""

import sys
from types import ModuleType

from tablecast import tableframe
from tablecast.tableframe import *  # noqa: F403 (for type checkers, which do not follow sys.modules)

sys.modules[__name__] = tableframe
for _name, _value in vars(tableframe).items():
    if isinstance(_value, ModuleType):
        sys.modules[f"{__name__}.{_name}"] = _value
