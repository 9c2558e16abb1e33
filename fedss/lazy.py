"""A package's names, imported only when they are asked for.

They are listed once, in the package's __init__.pyi, where editors and type checkers see them too.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any


def lazy_names(package: str, file: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for the package with this `__name__` and `__file__`."""

    @cache
    def homes() -> dict[str, str]:
        import ast

        stub = ast.parse(Path(file).with_suffix(".pyi").read_text("utf-8"))
        lines = (line for line in stub.body if isinstance(line, ast.ImportFrom))
        return {name.name: str(line.module) for line in lines for name in line.names}

    def find(name: str) -> Any:
        if name == "__all__":
            return list(homes())
        if name == "__version__":
            from importlib.metadata import version

            return version("fedss")
        if name not in homes():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if homes()[name] == package:
            return import_module(f"{package}.{name}")
        return getattr(import_module(homes()[name]), name)

    return find, lambda: sorted(homes())
