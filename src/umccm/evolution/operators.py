"""Selection, crossover and mutation.

Every operator has the signature that `Operators` documents, and draws only from the
`rng` given. Those in `TAKE_BATCHES` work along the last axis, as NumPy's functions do,
so one call may serve a batch of individuals, with a rate or a target for each. A batch
draws the same random numbers as single calls would, one after another.

A long search breeds thousands of generations. Where NumPy's call overhead would
dominate, an operator draws its random numbers and leaves the rest to a kernel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from deap import tools
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.compiling import kernel
from umccm.core.sampling import sampling_keys

Genes = list[int]  # a component: the number of one selector in each subpopulation

# In `scaled_roulette`, the worst individual's slice of the wheel is this share of the
# range of fitness, so that it can still be picked.
WORST_SLICE = 0.1


def drawing_from(source: Any, operator: FunctionType) -> Callable[..., Any]:
    """Return a copy of a DEAP operator that has `source` for its global `random`.

    Seeding the real `random` module would not be safe under threads.
    """
    scope = {**operator.__globals__, "random": source}
    return FunctionType(operator.__code__, scope, argdefs=operator.__defaults__)


def _from_deap(operator: FunctionType, rng: Generator) -> Callable[..., Any]:
    """Return a copy of a DEAP operator that draws from `rng`."""

    def randint(low: int, high: int) -> int:
        return low + int(rng.random() * (high - low + 1))

    return drawing_from(SimpleNamespace(random=rng.random, randint=randint), operator)


def _list_if_single(numbers: Indices) -> Any:
    """Return a batch as it is, and one individual's numbers as a list."""
    return numbers.tolist() if numbers.ndim == 1 else numbers


# Selection


class _DeapFitness(float):
    """A fitness as DEAP reads it: it can be sorted, and has `values[0]`."""

    @property
    def values(self) -> tuple[float]:
        return (float(self),)


def roulette(fitness: Floats, count: int, rng: Generator) -> Sequence[int]:
    """Pick `count` individuals, each with probability f_i / Σf."""
    if fitness.min() <= 0:  # The formula needs a positive fitness.
        return list(scaled_roulette(fitness, count, rng))
    individuals = [
        SimpleNamespace(fitness=_DeapFitness(f), number=number)
        for number, f in enumerate(fitness.tolist())
    ]
    picked = _from_deap(tools.selRoulette, rng)(individuals, count)
    return [individual.number for individual in picked]


def scaled_roulette(fitness: Floats, count: int, rng: Generator) -> Any:
    """Spin the roulette on f − min f + 0.1·range, as raw values are too close."""
    fitness = np.asarray(fitness, float)
    wheels = fitness.reshape(-1, fitness.shape[-1])
    picks = np.zeros((len(wheels), count), np.intp)
    _spin_wheels(wheels, rng.random(picks.shape), picks)
    return _list_if_single(picks.reshape(*fitness.shape[:-1], count))


@kernel
def _spin_wheels(wheels: Floats, spins: Floats, picks: Indices) -> None:
    """Add to `picks` the slices that each spin, a share of a full turn, passes."""
    for w in range(len(wheels)):
        size = wheels.shape[1]
        worst = best = wheels[w, 0]
        for i in range(size):
            worst, best = min(worst, wheels[w, i]), max(best, wheels[w, i])
        # Where all are equally fit, any equal slices will do.
        least_slice = WORST_SLICE * (best - worst) if best > worst else 1.0
        full_turn = 0.0
        for i in range(size):
            full_turn += wheels[w, i] - worst + least_slice
        for k in range(spins.shape[1]):
            remainder = spins[w, k] * full_turn
            for i in range(size - 1):
                remainder -= wheels[w, i] - worst + least_slice
                picks[w, k] += remainder >= 0


# Selectors of rows. In a batch, the shorter ones are padded with False.


def weighted_draw(draw_weight: Floats, target: Any, rng: Generator) -> Bits:
    """Return a selector of `target` rows, drawn by weight without replacement."""
    draw_weight = np.asarray(draw_weight)
    is_row = draw_weight > 0  # Padding has no weight.
    keys = np.full(draw_weight.shape, np.inf)
    keys[is_row] = sampling_keys(draw_weight[is_row], rng)
    # The rows with the `target` smallest keys are a weighted draw of that size.
    last_rank = np.expand_dims(target, -1) - 1
    highest_kept = np.take_along_axis(np.sort(keys), last_rank, axis=-1)
    return keys <= highest_kept


def hux(first: Bits, second: Bits, rng: Generator) -> tuple[Bits, Bits]:
    """Half-uniform crossover: exchange half of the bits in which the parents differ."""
    differing_bits = rng.permutation(np.flatnonzero(first ^ second))
    exchanged = differing_bits[: len(differing_bits) // 2]
    first[exchanged] ^= True
    second[exchanged] ^= True
    return first, second


def balanced_hux(first: Bits, second: Bits, rng: Generator) -> tuple[Bits, Bits]:
    """HUX in which each child gains as many rows as it loses."""
    first, second = np.asarray(first, bool), np.asarray(second, bool)
    only_first, only_second = first & ~second, second & ~first
    uniform = rng.random(np.count_nonzero(only_first))  # enough for both parents
    exchanged = np.zeros(first.shape, bool)
    _mark_exchanges(exchanged, only_first, only_second, uniform)
    return first ^ exchanged, second ^ exchanged


@kernel
def _mark_exchanges(
    marked: Bits, only_first: Bits, only_second: Bits, uniform: Floats
) -> None:
    """Mark half of the rows that only one parent keeps, as many of each parent's."""
    for pair in np.ndindex(marked.shape[:-1]):
        first_rows = _positions(only_first[pair])
        second_rows = _positions(only_second[pair])
        count = min(len(first_rows), len(second_rows)) // 2
        _mark_some(marked[pair], first_rows, uniform[:count])
        _mark_some(marked[pair], second_rows, uniform[count : 2 * count])
        uniform = uniform[len(first_rows) :]  # The rest is for the next pairs.


def swap_rows(selector: Bits, rate: Any, rng: Generator, *, is_row: Any = True) -> Bits:
    """Swap a share `rate` of the kept rows, at least one, for dropped rows.

    In a batch, `is_row` tells the dropped rows from the padding.
    """
    is_kept: Bits = np.asarray(selector, bool)
    is_dropped = ~is_kept & is_row
    uniform = rng.random(2 * np.count_nonzero(is_kept))  # enough to swap them all
    swapped: Bits = np.zeros(is_kept.shape, bool)
    _mark_swaps(swapped, is_kept, is_dropped, np.asarray(rate), uniform)
    return is_kept ^ swapped


@kernel
def _mark_swaps(
    marked: Bits, is_kept: Bits, is_dropped: Bits, rates: Any, uniform: Floats
) -> None:
    """Mark some of each selector's kept rows, and as many of its dropped rows."""
    for i in np.ndindex(marked.shape[:-1]):
        kept = _positions(is_kept[i])
        dropped = _positions(is_dropped[i])
        n_requested = max(1, round(rates[i] * len(kept)))
        count = min(n_requested, len(kept), len(dropped))
        _mark_some(marked[i], kept, uniform[:count])
        _mark_some(marked[i], dropped, uniform[count : 2 * count])
        uniform = uniform[2 * len(kept) :]  # The rest is for the next selectors.


@kernel
def _positions(bits: Bits) -> Indices:
    """Return the positions of the true bits."""
    positions = np.empty(len(bits), np.intp)
    count = 0
    for position in range(len(bits)):
        # Always writing, and advancing only on a true bit, avoids a branch.
        positions[np.uintp(count)] = position
        count += bits[position]
    return positions[:count]


@kernel
def _mark_some(marked: Bits, urn: Indices, uniform: Floats) -> None:
    """Mark one position from `urn` for each uniform number, without replacement."""
    n_left = len(urn)
    for number in uniform:
        pick = int(number * n_left)
        marked[urn[pick]] = True
        n_left -= 1
        urn[pick] = urn[n_left]  # The last one fills the gap: none is drawn twice.


def flip_bits(selector: Bits, rate: float, rng: Generator) -> Bits:
    """Flip bits independently; the mean number of flips is max(1, rate × kept rows)."""
    n_flips = max(1, rate * np.count_nonzero(selector))
    mutate = _from_deap(tools.mutFlipBit, rng)
    (bits,) = mutate(selector.tolist(), indpb=n_flips / len(selector))
    return np.array(bits)


# Components


def two_point(first: Any, second: Any, rng: Generator) -> tuple[Any, Any]:
    """Two-point crossover of components."""
    cross = _from_deap(tools.cxTwoPoint, rng)
    first, second = np.array(first), np.array(second)
    n_genes = first.shape[-1]
    pairs = zip(first.reshape(-1, n_genes), second.reshape(-1, n_genes), strict=True)
    for one, other in pairs:
        # DEAP never exchanges gene 0 and needs two genes, so a spare one goes in front.
        child, sibling = cross([0, *one.tolist()], [0, *other.tolist()])
        one[:], other[:] = child[1:], sibling[1:]
    return _list_if_single(first), _list_if_single(second)


def redraw_genes(genes: Any, rate: Any, size: int, rng: Generator) -> Any:
    """Point each gene, with probability `rate`, at any of `size` selectors."""
    uniform = rng.random((*np.shape(genes), 2))
    is_redrawn = uniform[..., 0] < np.asarray(rate)[..., None]
    new_genes = (uniform[..., 1] * size).astype(np.intp)
    return _list_if_single(np.where(is_redrawn, new_genes, genes))


TAKE_BATCHES = (
    scaled_roulette,
    weighted_draw,
    balanced_hux,
    swap_rows,
    two_point,
    redraw_genes,
)


@dataclass(frozen=True, kw_only=True)
class Operators:
    """The operators of the search. Give the ones to replace; the rest stay default.

    A selector is a boolean array, true for the rows that it keeps. A component is a
    list with the number of one selector from each subpopulation. Operators receive
    copies, which they may change, and a :class:`numpy.random.Generator`.

    An operator may ask for more, by further parameters that have no default. Any may
    name ``generation``: 0 for the first population, then 1, 2, and so on. Those for
    selectors may also name these read-only arrays:

    - ``rows``, ``values``, ``labels``: for each bit, the row's position in `X`, its
      encoded values as the fitness sees them, and its label. In the classifier,
      positions count within a member's rows.
    - ``other_rows``, ``other_values``, ``other_labels``: the same for all the rows
      outside the stratum, of its own class and of the others.

    Parameters
    ----------
    initialization : callable
        ``(draw_weight, target, rng) -> selector``, for each of the first selectors.
        `draw_weight` has each row's relative chance in the default draw, and `target`
        is how many to keep. The result is repaired as a child is.
    selection : callable
        ``(fitness, count, rng) -> positions`` of parents, in both kinds of population.
    crossover : callable
        ``(first, second, rng) -> (first, second)`` for selectors.
    mutation : callable
        ``(selector, rate, rng) -> selector``; `rate` is the share of the kept rows to
        change.
    rare_mutation : callable
        The same, for the rare class's selectors under ``edit_minority=True``.
    component_crossover : callable
        ``(first, second, rng) -> (first, second)`` for components.
    component_mutation : callable
        ``(genes, rate, subpopulation_size, rng) -> genes``.
    keep_size : bool, default=True
        Repair each child, so that every class ends at its target. If False, only the
        size terms of the fitness hold it near.
    anneal : bool, default=True
        Try only new selectors, in a component that may get slightly worse for a while.
        The first parent of each pair of selectors is then that component's. If False,
        all selectors are judged by the paper's equation 1, in every generation.

    Examples
    --------
    >>> import numpy as np
    >>> from umccm import Operators, UMCCMSampler, datasets
    >>> def rotate(selector, rate, rng):
    ...     return np.roll(selector, rng.integers(1, 4))
    >>> sampler = UMCCMSampler(operators=Operators(mutation=rotate), random_state=0)
    >>> len(sampler.fit_resample(*datasets.load_vehicle())[1])
    398
    """

    initialization: Callable[..., Bits] = weighted_draw
    selection: Callable[..., Sequence[int]] = scaled_roulette
    crossover: Callable[..., tuple[Bits, Bits]] = balanced_hux
    mutation: Callable[..., Bits] = swap_rows
    rare_mutation: Callable[..., Bits] = flip_bits
    component_crossover: Callable[..., tuple[Genes, Genes]] = two_point
    component_mutation: Callable[..., Genes] = redraw_genes
    keep_size: bool = True
    anneal: bool = True


PAPER = Operators(
    selection=roulette,
    crossover=hux,
    mutation=flip_bits,
    keep_size=False,
    anneal=False,
)
