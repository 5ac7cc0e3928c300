"""Another name for `tablecast` and each of its submodules, so that files written for Tabsdata run unchanged."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

import tablecast


def _real_name(alias: str) -> str:
    return alias.replace("tabsdatak", "tablecast", 1)


class _AliasImporter(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.startswith("tabsdatak.") and importlib.util.find_spec(_real_name(name)):
            return ModuleSpec(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        # An import yields whatever is in sys.modules afterwards, so the real module keeps its own name and spec.
        sys.modules[module.__name__] = importlib.import_module(_real_name(module.__name__))


sys.meta_path.insert(0, _AliasImporter())
sys.modules[__name__] = tablecast
