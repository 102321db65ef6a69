"""Digests of objects and their code, so that no stale saved fold is reused.

An installed library is identified by its version. The user's code and umccm's are
identified by their source: the module, all that it imports, and the loaded bytecode.
That last is needed because a notebook's functions have no file, and a file may have
been edited since it was imported.
"""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from importlib import metadata
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import check_random_state

from umccm.experiments.digests import digest, digest_data
from umccm.experiments.source_files import imported_modules, source_file

SCALARS = (str, bytes, int, float, complex, type(None), type(...))
# Python and scikit-learn add these to a class, depending on what else has run.
GENERATED_MEMBER = re.compile(r"__.*__|_abc_impl|set_.*_request")
# A module in one of these folders is installed, and not the user's work in progress.
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
# Protocol 5 would return buffers, whose content `_Walk` cannot see.
PICKLE_PROTOCOL = 4


class _Module(NamedTuple):
    digest: str
    imports: list[str]  # those to follow: none for a library


class Fingerprinter:
    """Digests methods. It caches the files that it reads, so use one per run."""

    def __init__(self) -> None:
        self.versions: dict[str, str] = {}  # of every library met so far
        self._distributions = metadata.packages_distributions()
        self._modules: dict[str, _Module] = {}

    def __call__(self, thing: object) -> str:
        """Hash its parameters, its code, and every module that the code depends on."""
        walk = _Walk(self._is_library)
        description = walk.describe(thing)
        digests: dict[str, str] = {}
        pending = walk.modules
        while pending:
            name = pending.pop()
            if name not in self._modules:
                self._modules[name] = self._read(name)
            module = self._modules[name]
            digests[name] = module.digest
            pending |= set(module.imports) - set(digests)
        return digest(description, sorted(digests.items()))

    def _is_library(self, module: str) -> bool:
        """Tell Python's own and installed modules from the user's and umccm's."""
        root = module.partition(".")[0]
        if root in sys.stdlib_module_names:
            return True
        file = source_file(root)
        is_installed = file is not None and not LIBRARY_FOLDERS.isdisjoint(file.parts)
        return is_installed and root in self._distributions and root != "umccm"

    def _read(self, module: str) -> _Module:
        """Digest a module's file. If it is a library's, note the version too."""
        root = module.partition(".")[0]
        file = source_file(module)
        if file is None or root in sys.stdlib_module_names:
            return _Module("", [])
        source = file.read_bytes()
        if self._is_library(module):
            versions = {
                name: metadata.version(name) for name in self._distributions[root]
            }
            self.versions.update(versions)
            # The source too: a user's package may be reinstalled at the same version.
            return _Module(digest(sorted(versions.items()), source), [])
        if file.suffix != ".py":  # compiled
            return _Module(digest(source), [])
        package = module if file.stem == "__init__" else module.rpartition(".")[0]
        return _Module(digest(source), list(imported_modules(source, package)))


class _Walk:
    """Reduces one object to plain values, and notes the modules that it comes from."""

    def __init__(self, is_library: Callable[[str], bool]) -> None:
        self.modules: set[str] = set()
        self._is_library = is_library
        # By id: its visit number, and the object, kept alive so the id is not reused.
        self._seen: dict[int, tuple[int, Any]] = {}

    def describe(self, thing: Any) -> Any:
        """Return plain values that change whenever the object does."""
        # Equal immutable values may or may not be one object, so identity is ignored.
        if isinstance(thing, SCALARS):
            return repr(thing)
        if isinstance(thing, set | frozenset):  # Its order differs between sessions.
            return sorted(repr(self.describe(each)) for each in sorted(thing, key=repr))
        if isinstance(thing, tuple):
            return tuple(map(self.describe, thing))
        if id(thing) in self._seen:  # References may be circular.
            number, _ = self._seen[id(thing)]
            return "as before", number
        self._seen[id(thing)] = len(self._seen), thing
        return self._describe_new(thing)

    def _describe_new(self, thing: Any) -> Any:
        if isinstance(thing, ModuleType):
            self.modules.add(thing.__name__)
            return thing.__name__
        # SciPy's distributions hold the global generator, whose state keeps changing.
        if thing is check_random_state(None):
            return "NumPy's global generator"
        if isinstance(thing, list):
            return list(map(self.describe, thing))
        if isinstance(thing, Mapping):
            return list(map(self.describe, thing.items()))
        if isinstance(thing, np.ndarray) and thing.dtype.hasobject:
            return self.describe(thing.tolist())
        if isinstance(thing, np.ndarray):
            return digest_data(thing)
        if isinstance(thing, pd.DataFrame):
            return digest_data(thing), self.describe(thing.attrs)
        if isinstance(thing, type | FunctionType):
            return self._describe_code(thing)
        return self.describe(_parts(thing))

    def _describe_code(self, code: type | FunctionType) -> Any:
        """Describe a library's class or function by name, and any other by content."""
        module = str(code.__module__)
        self.modules.add(module)
        # A closure that a library made may hold the arguments of that call.
        is_local = "<locals>" in code.__qualname__
        if self._is_library(module) and not is_local:
            return code.__qualname__, module
        parts = _class_parts(code) if isinstance(code, type) else _function_parts(code)
        return code.__qualname__, self.describe(parts)


def _parts(thing: Any) -> tuple[Any, ...]:
    """Return what defines an object: its parameters, or else its pickled state."""
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_names, thing.co_consts
    if isinstance(thing, MethodType):
        return thing.__func__, thing.__self__
    if isinstance(thing, property):
        return (thing.fget,)
    if hasattr(thing, "__wrapped__"):  # numba's kernels, cached and static functions
        return (thing.__wrapped__,)
    if hasattr(thing, "get_params"):
        # A frozen estimator is its own clone, so what it has learnt is a parameter.
        is_frozen = hasattr(thing, "__sklearn_clone__") and clone(thing) is thing
        state = joblib.hash(thing) if is_frozen else thing.get_params(deep=False)
        return type(thing), state
    try:
        return type(thing), thing.__reduce_ex__(PICKLE_PROTOCOL)
    except Exception:  # A lock or an open file has no state to compare.
        return (type(thing),)


def _class_parts(cls: type) -> tuple[Any, ...]:
    """Return a class's bases, and the members that its author wrote."""
    members = {
        name: member
        for name, member in vars(cls).items()
        if callable(member) or not GENERATED_MEMBER.fullmatch(name)
    }
    # From Python 3.14 this closes over the class's dict, which pickling adds to.
    members.pop("__annotate_func__", None)
    return cls.__bases__, _without_containers(members, cls.__module__)


def _function_parts(decorated: FunctionType) -> tuple[Any, ...]:
    """Return a function's code, and the values that it uses from outside."""
    function = inspect.unwrap(decorated)
    if not isinstance(function, FunctionType):
        return (function,)
    code, scope = function.__code__, function.__globals__
    used_globals = {name: scope[name] for name in _names_in(code) if name in scope}
    used_globals = _without_containers(used_globals, function.__module__)
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    defaults = function.__defaults__, function.__kwdefaults__
    return code, defaults, closure, used_globals


def _without_containers(values: dict[str, Any], module: str) -> dict[str, Any]:
    """Leave out the lists, dicts and sets of a module that has a file.

    They may be logs or caches that grow in a run, and the file's digest covers how they
    start. In a notebook nothing else covers them, so there they stay.
    """
    if source_file(module) is None:
        return values
    return {
        name: value
        for name, value in values.items()
        if not isinstance(value, list | dict | set)
    }


def _names_in(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names that code uses, in inner functions too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
