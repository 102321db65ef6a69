"""Find a module's file, and what it imports, without running it."""

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path


def source_file(name: str) -> Path | None:
    """Find a module's file without importing it or its parents."""
    file, folders = None, sys.path
    # A module that is not loaded is looked for in its parent's folders, from the top.
    parts = [name] if name in sys.modules else name.split(".")
    for depth, part in enumerate(parts, start=1):
        loaded = sys.modules.get(".".join(parts[:depth]))
        if loaded is not None:
            # `getattr` could make a lazy package import more.
            file = vars(loaded).get("__file__")
            folders = vars(loaded).get("__path__", [])
        elif spec := PathFinder.find_spec(part, folders):
            file, folders = spec.origin, spec.submodule_search_locations or []
        else:
            return None
    return Path(file) if file and Path(file).is_file() else None


def imported_modules(source: bytes, package: str) -> Iterator[str]:
    """Yield the modules that the source imports, also within its functions.

    `package` is the one that holds it, from which relative imports start.
    """
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            if node.level and not package:
                continue  # A relative import outside a package cannot run.
            parent = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                # In `from a import b`, b is a module, or else a name that a defines.
                child = f"{parent}.{alias.name}"
                yield child if source_file(child) else parent
