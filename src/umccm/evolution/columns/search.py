"""Run the co-evolution on a language of invented columns."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices
from umccm.core.formulas import Formula, canonical
from umccm.evolution import operators
from umccm.evolution.columns.language import Language
from umccm.evolution.columns.objective import Candidates, JointEvidence, Judged
from umccm.evolution.columns.selectors import FormulaSelectors
from umccm.evolution.objective import ABSENT
from umccm.evolution.populations import Populations, Scheme
from umccm.evolution.progress import UNLIMITED, Limits, Progress
from umccm.evolution.search import coevolve

# The search runs only if some pair has this share of the convincing evidence. Breeding
# may supply the rest.
PROMISING_SHARE = 0.6
SUBPOPULATION_SIZES = (6, 48)  # A subpopulation's size is clipped to this range.
N_COMPONENTS = 6
# A parent is the fittest of this many random formulas. Most formulas are useless, and
# would fill a roulette wheel; the few hundred children should come from the best few.
TOURNAMENT_SIZE = 30
# The paper's τ is in units of evidence: a gain below 3 is easily due to chance.
LIMITS = Limits(
    tol=3, n_iter_no_change=5, max_iter=25, max_evaluations=UNLIMITED, max_time=np.inf
)


class Find(NamedTuple):
    """An invented column, and the evidence that its component loses without it."""

    formula: Formula
    gain: float


def search(language: Language, most: int, rng: Generator) -> list[Find]:
    """Return up to `most` formulas that together explain the base's errors."""
    objective = first_population(language, most)
    if objective is None:
        return []
    scheme = Scheme(
        population_size=N_COMPONENTS,
        alpha=1,
        selection=_tournament,
        component_crossover=operators.two_point,
        component_mutation=operators.redraw_genes,
    )
    selectors = FormulaSelectors(language, objective, rng)
    populations = Populations(selectors, objective, scheme, budget=UNLIMITED, rng=rng)
    populations.components[0] = 0  # It starts with each subpopulation's best pair.
    populations.evaluate_components(np.array([0]))
    coevolve(populations, Progress(LIMITS), verbose=0)
    best = objective.positions(populations.components[populations.best])
    return finds_among(best, objective.candidates, language)


def _tournament(fitness: Floats, count: int, rng: Generator) -> Indices:
    """Pick each of a population's `count` parents as the fittest of a random few."""
    n_populations, size = fitness.shape
    entrants = rng.integers(size, size=(n_populations, count, TOURNAMENT_SIZE))
    each_population = np.arange(n_populations)[:, None, None]
    winners = fitness[each_population, entrants].argmax(axis=2, keepdims=True)
    return np.take_along_axis(entrants, winners, axis=2)[..., 0]


def first_population(language: Language, most: int) -> JointEvidence | None:
    """Start up to `most` subpopulations from pairs, if any pair is promising."""
    rivals, pairs = language.rivals(), language.pairs()
    if not pairs:
        return None
    judged = Judged.of(rivals + pairs, language)
    candidates = Candidates(judged, len(rivals))
    min_evidence = PROMISING_SHARE * language.convincing_evidence
    rankings = _rankings(candidates, language.further_evidence, most)
    if not (rankings and _rankings(candidates, min_evidence, most=1)):
        return None
    size = int(np.clip(language.n_selectors // len(rankings), *SUBPOPULATION_SIZES))
    subpopulations = [np.resize(ranking, size) for ranking in rankings]
    selectors = judged.take(np.concatenate([np.arange(len(rivals)), *subpopulations]))
    population = Candidates(selectors, len(rivals))
    return JointEvidence(population, size, language.further_evidence)


def _rankings(candidates: Candidates, charge: float, most: int) -> list[Indices]:
    """Return up to `most` rankings of the pairs, one for each subpopulation.

    Each ranks the pairs by their evidence given the winners of the earlier rankings.
    They end when no pair adds more than its charge.
    """
    pairs = np.arange(candidates.n_rivals, len(candidates.judged.formulas))
    rankings: list[Indices] = []
    (best_evidence,) = candidates.evidence(np.array([[ABSENT]]), charge)
    while len(rankings) < most:
        winners = [ranking[0] for ranking in rankings]
        sets = np.column_stack(np.broadcast_arrays(*winners, pairs))
        evidence = candidates.evidence(sets, charge)
        if evidence.max() <= best_evidence:
            break
        best_evidence = evidence.max()
        rankings.append(pairs[np.argsort(-evidence, kind="stable")])
    return rankings


def finds_among(
    positions: Indices, candidates: Candidates, language: Language
) -> list[Find]:
    """Return the formulas whose evidence exceeds their charge, if any is convincing."""
    if not _pruned(positions, candidates, language.convincing_evidence):
        return []
    return _pruned(positions, candidates, language.further_evidence)


def _pruned(positions: Indices, candidates: Candidates, charge: float) -> list[Find]:
    """Backward elimination: drop the weakest formula until each one adds evidence."""
    while len(positions):
        without_each = np.where(np.eye(len(positions), dtype=bool), ABSENT, positions)
        evidence = candidates.evidence(np.vstack([positions, without_each]), charge)
        gains = evidence[0] - evidence[1:]
        if gains.min() > 0:
            formulas = [canonical(candidates.judged.formulas[i]) for i in positions]
            return [*map(Find, formulas, (gains + charge).tolist())]
        positions = np.delete(positions, gains.argmin())
    return []
