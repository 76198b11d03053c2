"""Notice a variable that the suite sets for a library which its worker has already imported."""

import os
import re
import sys
from typing import Any

from ..slow_imports import is_installed

# Those that slow libraries may read as they are imported.
_OF_A_LIBRARY = re.compile(r"JAX|XLA|(PY)?TORCH|TRITON|NUMBA|OMP|MKL|KMP|HF_|TRANSFORMERS")


class VariableWatch:
    """Libraries set many themselves, as Inductor does for Triton, and in good time."""

    def __init__(self) -> None:
        self._before, self._touched = dict(os.environ), set[str]()
        for name in ("putenv", "unsetenv"):  # which `os.environ` calls
            setattr(os, name, self._noting(getattr(os, name)))

    def _noting(self, usual: Any) -> Any:
        def change(name: Any, *value: Any) -> None:
            frame = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
                frame = frame.f_back
            for_suite = frame.f_globals.get("__name__", "").startswith(("pytest_env", "dotenv"))
            if for_suite or not is_installed(frame.f_code.co_filename):
                self._touched.add(os.fsdecode(name))
            usual(name, *value)

        return change

    @property
    def came_too_late(self) -> bool:
        names = filter(_OF_A_LIBRARY.match, self._touched)
        return any(os.environ.get(name) != self._before.get(name) for name in names)
