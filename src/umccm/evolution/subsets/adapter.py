"""Make any operator take a batch, and hand it the data that it asks for.

The search calls every operator with its documented arguments, and a batch in place of
each individual. An operator that takes one individual is called for each in turn.
"""

import inspect
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices
from umccm.evolution.operators import TAKE_BATCHES, Operators, swap_rows
from umccm.evolution.progress import Progress
from umccm.evolution.subsets.objective import SubsetObjective
from umccm.evolution.subsets.strata import NO_CLASS, SearchSpace

Operator = Callable[..., Any]

_STRATUM_KEYWORDS = (
    "rows",
    "values",
    "labels",
    "other_rows",
    "other_values",
    "other_labels",
)


@dataclass
class OperatorData:
    """What operators may ask for. Each array is made once, on first use."""

    objective: SubsetObjective
    space: SearchSpace
    progress: Progress
    positions: Indices | None  # of the pool's rows in the user's data
    _arrays: dict[tuple[str, int], Any] = field(default_factory=dict)

    def get(self, keywords: list[str], stratum: int | None = None) -> dict[str, Any]:
        """Return the values for one call; all but `generation` need a stratum."""
        requested = {}
        for keyword in keywords:
            if keyword == "generation":
                requested[keyword] = self.progress.generation
            elif stratum is not None:
                requested[keyword] = self._shared_array(keyword, stratum)
        return requested

    def _shared_array(self, keyword: str, stratum: int) -> Any:
        if (keyword, stratum) not in self._arrays:
            array = self._new_array(keyword, stratum)
            array.flags.writeable = False  # Later calls get the same one.
            self._arrays[keyword, stratum] = array
        return self._arrays[keyword, stratum]

    def _new_array(self, keyword: str, stratum: int) -> Any:
        pool_rows = self.objective.pool.rows
        rows = self.space.strata[stratum].rows
        if keyword.startswith("other_"):
            rows = np.delete(np.arange(len(pool_rows)), rows)
        if keyword.endswith("values"):
            return self.objective.values(rows)
        if keyword.endswith("labels"):
            return pool_rows.classes[pool_rows.labels[rows]]
        return rows.copy() if self.positions is None else self.positions[rows]


@dataclass(frozen=True)
class BatchOperators:
    """Gives each of `operators` in the form that takes a batch."""

    operators: Operators
    data: OperatorData
    subpopulation_size: int  # A gene that an operator returns must be below this.

    @property
    def keep_size(self) -> bool:
        return self.operators.keep_size

    def selection(self) -> Operator:
        """Return the selection: (populations, size) fitness to (populations, count)."""
        operator: Operator = self.operators.selection
        if operator in TAKE_BATCHES:
            return operator
        keywords = _keywords_asked(operator, "selection", offered=("generation",))

        def each_in_turn(fitness: Floats, count: int, rng: Generator) -> Indices:
            parents = np.empty((len(fitness), count), np.intp)
            for i, scores in enumerate(fitness):
                result = operator(scores.copy(), count, rng, **self.data.get(keywords))
                parents[i] = _checked("selection", result, count, below=len(scores))
            return parents

        return each_in_turn

    def component_crossover(self) -> Operator:
        """Return the crossover of components.

        It takes two arrays of parents and gives two of children, all (pairs, genes).
        """
        name = "component_crossover"
        operator: Operator = self.operators.component_crossover
        if operator in TAKE_BATCHES:
            return operator
        keywords = _keywords_asked(operator, name, offered=("generation",))

        def each_in_turn(first: Indices, second: Indices, rng: Generator) -> Indices:
            n_pairs, n_genes = first.shape
            children = np.empty((2, n_pairs, n_genes), np.intp)
            for i in range(n_pairs):
                extras = self.data.get(keywords)
                result = operator(first[i].tolist(), second[i].tolist(), rng, **extras)
                children[:, i] = _checked(
                    name, result, n_genes, self.subpopulation_size
                )
            return children

        return each_in_turn

    def component_mutation(self) -> Operator:
        """Return the mutation, which takes and gives an array of (children, genes)."""
        name = "component_mutation"
        operator: Operator = self.operators.component_mutation
        if operator in TAKE_BATCHES:
            return operator
        keywords = _keywords_asked(operator, name, offered=("generation",), n_usual=4)

        def each_in_turn(
            components: Indices, rates: Floats, size: int, rng: Generator
        ) -> Indices:
            children = np.empty_like(components)
            for i, genes in enumerate(components):
                extras = self.data.get(keywords)
                result = operator(genes.tolist(), rates[i].item(), size, rng, **extras)
                children[i] = _checked(name, result, len(genes), below=size)
            return children

        return each_in_turn

    def for_selectors(self, name: str) -> Operator:
        """Return an operator on selectors, which also takes each one's stratum.

        It is called as `(first, second, rng, strata=...)`. `first` has the padded
        selectors or draw weights; `second` has their mates, rates or targets.
        """
        operator: Operator = getattr(self.operators, name)
        if operator is swap_rows:  # Only it could mistake padding for dropped rows.
            is_row = self.data.space.is_row()
            return lambda *batch, strata: operator(*batch, is_row=is_row[strata])
        if operator in TAKE_BATCHES:
            return lambda *batch, strata: operator(*batch)
        offered = ("generation", *_STRATUM_KEYWORDS)
        keywords = _keywords_asked(operator, name, offered)
        needs_rows = any(keyword in _STRATUM_KEYWORDS for keyword in keywords)

        def each_in_turn(
            first: Any, second: Any, rng: Generator, strata: Indices
        ) -> Any:
            is_crossover = name == "crossover"
            children = np.zeros(
                (2, *first.shape) if is_crossover else first.shape, bool
            )
            for i, s in enumerate(strata.tolist()):
                stratum = self.data.space.strata[s]
                length = len(stratum.rows)
                one = first[i, :length].copy()
                other = second[i, :length].copy() if is_crossover else second[i].item()
                if needs_rows and stratum.label == NO_CLASS:
                    # A stratum of columns has no rows, so it gets the default operator.
                    result = getattr(Operators(), name)(one, other, rng)
                else:
                    result = operator(one, other, rng, **self.data.get(keywords, s))
                children[..., i, :length] = _checked(name, result, length)
            return children

        return each_in_turn


def _keywords_asked(
    operator: Any, name: str, offered: tuple[str, ...], n_usual: int = 3
) -> list[str]:
    """Return the operator's parameters, after the usual ones, that have no default."""
    if not callable(operator):
        raise ValueError(f"the operators' {name} must be a function; got {operator!r}")
    try:
        signature = inspect.signature(operator, follow_wrapped=False)
    except ValueError:  # Some compiled functions have none.
        return []
    requested = []
    for position, parameter in enumerate(signature.parameters.values()):
        is_further = parameter.kind is parameter.KEYWORD_ONLY or (
            parameter.kind is parameter.POSITIONAL_OR_KEYWORD and position >= n_usual
        )
        if not is_further or parameter.default is not parameter.empty:
            continue
        if parameter.name not in offered:
            raise ValueError(
                f"the operators' {name} asks for {parameter.name!r}; after its "
                f"{n_usual} arguments it may ask for {list(offered)}"
            )
        requested.append(parameter.name)
    return requested


def _checked(name: str, result: Any, length: int, below: int | None = None) -> Any:
    """Return one call's result as an array, or refuse it.

    It must be `length` bits or, if `below` is given, `length` integers in [0, below).
    A crossover must return a pair of those.
    """
    is_pair = name.endswith("crossover")
    children = result if is_pair and np.iterable(result) else [result]
    arrays = [np.asarray(child) for child in children]
    right_shapes = [(length,), (length,)] if is_pair else [(length,)]
    if [array.shape for array in arrays] == right_shapes:
        values = np.array(arrays) if is_pair else arrays[0]
        if below is None or (values.min() >= 0 and values.max() < below):
            return values
    how_many = f"two children of {length}" if is_pair else length
    what = (
        "bits, one for each row" if below is None else f"numbers from 0 to {below - 1}"
    )
    got = reprlib.repr(result)
    raise ValueError(f"the operators' {name} must return {how_many} {what}; got {got}")
