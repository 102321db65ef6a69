"""Describe a method in text, so that a reader of the report can repeat the run."""

from functools import partial
from typing import Any

from sklearn.pipeline import Pipeline

from umccm.evolution.subsets.fitness import BUILT_IN
from umccm.experiments.baselines.search_sampler import SearchSampler
from umccm.experiments.chc import EUSSampler
from umccm.experiments.parameters import parameters_of
from umccm.sampler import UMCCMSampler

# Nested objects are described down to this depth, since references may be circular.
MAX_DEPTH = 8


def describe(thing: Any, with_defaults: bool = True, depth: int = MAX_DEPTH) -> str:
    """Return a `repr` that shows an object's parameters, and never a memory address.

    An estimator's `repr` omits the parameters at their defaults, which may change
    between releases. `with_defaults` lists them too.
    """
    if depth == 0:
        return "..."
    inner = partial(describe, with_defaults=with_defaults, depth=depth - 1)
    if isinstance(thing, list | tuple):
        items = ", ".join(map(inner, thing))
        return f"[{items}]" if isinstance(thing, list) else f"({items})"
    if isinstance(thing, dict):
        items = ", ".join(f"{key!r}: {inner(value)}" for key, value in thing.items())
        return "{" + items + "}"
    if isinstance(thing, partial):
        return "partial" + inner((thing.func, *thing.args, thing.keywords))
    if hasattr(thing, "__self__") and hasattr(thing, "__func__"):  # a bound method
        return f"{inner(thing.__self__)}.{thing.__name__}"
    if hasattr(thing, "__qualname__"):  # a class, or a function with its closure
        cells = getattr(thing, "__closure__", None) or ()
        closure = inner([cell.cell_contents for cell in cells]) if cells else ""
        return f"{thing.__qualname__}{closure}"
    text = " ".join(repr(thing).split())
    shows_address = " at 0x" in text and not isinstance(thing, str)
    if shows_address or (with_defaults and hasattr(thing, "get_params")):
        parameters = parameters_of(thing, deep=False)
        items = ", ".join(f"{key}={inner(value)}" for key, value in parameters.items())
        return f"{type(thing).__name__}({items})"
    return text


def fitness_name(method: Any) -> str:
    """Name what a method's search maximises; "" if that is not known.

    Searches with the same name share a figure of their convergence.
    """
    if isinstance(method, Pipeline):
        names = (fitness_name(step) for _, step in method.steps)
        return next((name for name in names if name), "")
    is_ours = isinstance(method, UMCCMSampler | SearchSampler)
    if not is_ours or hasattr(method, "fitness_name"):
        return str(getattr(method, "fitness_name", ""))
    if method.fitness not in BUILT_IN:
        return describe(method.fitness)
    # The paper's operators bring the paper's fitness with them.
    is_plain = "paper" in (method.fitness, getattr(method, "operators", None))
    if isinstance(method, EUSSampler):  # It has distances of its own.
        kind = "Euclidean" if is_plain else "regularized Euclidean"
    else:
        kind = "plain" if is_plain else "regularized"
    return f"{kind} 1-NN G-means"
