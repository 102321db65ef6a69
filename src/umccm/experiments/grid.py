"""Sweep a method over a grid of parameter values."""

import itertools
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, TypeAlias

from umccm.experiments.descriptions import describe
from umccm.experiments.parameters import parameters_of, with_parameters
from umccm.experiments.records import GridPoint

Grid: TypeAlias = dict[str, dict[str, Any]]  # {parameter: {label: value}}


def checked_grid(given: Any, methods: Iterable[Any]) -> Grid:
    """Label the grid's values. Refuse it unless some method has all its parameters."""
    if not isinstance(given, Mapping) or not given:
        raise ValueError(f'give grid as {{"parameter": [values]}}; got {given!r}')
    names_by_method = [set(parameters_of(method)) for method in methods]
    if not any(names.issuperset(given) for names in names_by_method):
        wanted = " and ".join(map(repr, given))
        known = ", ".join(sorted(set().union(*names_by_method)))
        raise ValueError(f"no method has {wanted} for grid to set; choose from {known}")
    return {name: _by_label(name, values) for name, values in given.items()}


def over_grid(
    name: str, method: Any, grid: Grid, is_alone: bool
) -> list[tuple[str, Any, GridPoint | None]]:
    """Return (name, clone of the method, `GridPoint`) for each point of the grid.

    A method that lacks the grid's parameters is returned once, unchanged. If it
    `is_alone` in the comparison, its clones are named by their values only.
    """
    if not set(parameters_of(method)).issuperset(grid):
        return [(name, method, None)]
    x_values = next(iter(grid.values()))
    is_numeric = all(map(_is_number, x_values.values()))
    clones: list[tuple[str, Any, GridPoint | None]] = []
    for labels in itertools.product(*grid.values()):
        label_of = dict(zip(grid, labels, strict=True))
        settings = [f"{parameter}={label}" for parameter, label in label_of.items()]
        title = ", ".join(settings)
        if not is_alone:
            title = f"{name} ({title})"
        point = GridPoint(
            curve=", ".join([name, *settings[1:]]),
            label=labels[0],
            x=float(x_values[labels[0]]) if is_numeric else None,
        )
        values = {parameter: grid[parameter][label_of[parameter]] for parameter in grid}
        clones.append((title, with_parameters(method, values), point))
    return clones


def _by_label(name: str, values: Any) -> dict[str, Any]:
    """Return one parameter's values by their labels, which must be distinct."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"grid gives {name} as {values!r}; give a list of values")
    if isinstance(values, Mapping):
        pairs = [(str(label), value) for label, value in values.items()]
    else:
        pairs = [(_label(value), value) for value in values]
    by_label = dict(pairs)
    if not pairs or len(by_label) < len(pairs):
        raise ValueError(f"grid needs distinct values for {name}; got {values!r}")
    return by_label


def _label(value: Any) -> str:
    """Write a value briefly, for a method's name."""
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, str | Real):
        return str(value)
    return describe(value, with_defaults=False)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
