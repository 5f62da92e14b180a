"""Importing the Python files of a bot's folder."""

import importlib.util
import secrets
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from threadkeep.core.errors import ThreadkeepError


class Code:
    """The folder as a package of its own, so that its files can import each other and two bots share nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._package = f"threadkeep_bot_{secrets.token_hex(4)}"
        spec = ModuleSpec(self._package, None, is_package=True)
        spec.submodule_search_locations = [str(folder.absolute())]
        package = sys.modules[self._package] = importlib.util.module_from_spec(spec)
        # In the bot's other files, `from . import NAME` also finds what tools.py defines.
        vars(package)["__getattr__"] = lambda name: getattr(sys.modules.get(f"{self._package}.tools"), name)
        importlib.invalidate_caches()

    @contextmanager
    def reading(self, name: str) -> Iterator[ModuleType]:
        """Whatever goes wrong in the file, or in reading what it defines, is told in one line."""
        file = self.folder / f"{name}.py"
        try:
            yield importlib.import_module(f"{self._package}.{name}")
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(file.absolute())]
            where = f"{file}, line {lines[-1]}" if lines else file
            cause = str(error).partition("\n")[0]
            raise ThreadkeepError("invalid_setup", f"{where}: {type(error).__name__}: {cause}") from None

    def files(self) -> list[Path]:
        """Those that have been imported."""
        ours = (module for name, module in list(sys.modules.items()) if name.startswith(f"{self._package}."))
        return [Path(module.__file__) for module in ours if module.__file__]
