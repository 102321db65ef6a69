"""The loop and the components, with selectors that are neither rows nor bits."""

import subprocess
import sys

import numpy as np

from umccm.evolution import operators
from umccm.evolution.objective import ABSENT, Objective
from umccm.evolution.populations import Populations, Scheme, Subpopulations
from umccm.evolution.progress import Limits, Progress
from umccm.evolution.search import coevolve

WANTED, LETTERS = ["bad", "cafe", "deed"], list("abcdef")


class Words(Subpopulations):
    """Each selector is a word, and each subpopulation has one word to find."""

    count, size, dispensable = len(WANTED), 9, np.arange(len(WANTED))

    def __init__(self):
        self.words = [["a" * len(word)] * self.size for word in WANTED]

    def breed(self, brood, rng):
        for s, words in enumerate(self.words):
            children = [list(words[parent]) for parent in brood.parents[s]]
            for child, replaced in zip(children, brood.replaced[s], strict=False):
                child[rng.integers(len(child))] = rng.choice(LETTERS)
                words[replaced] = "".join(child)

    def selector_size_terms(self):
        return 1.0

    def component_size_terms(self, components):
        return 1.0

    def n_kept(self, component):
        return len(component)

    def of(self, component):
        return [
            "" if i == ABSENT else self.words[s][i] for s, i in enumerate(component)
        ]


class RightLetters(Objective):
    def __init__(self, words):
        self.words = words

    def __call__(self, components):
        self.n_evaluations += len(components)
        return np.array([self.share_right(self.words.of(c)) for c in components])

    def share_right(self, words):
        hits = [sum(map(str.__eq__, *pair)) for pair in zip(words, WANTED, strict=True)]
        return sum(hits) / len("".join(WANTED))


def test_the_loop_breeds_selectors_of_any_kind_until_nothing_is_gained():
    words = Words()
    scheme = Scheme(
        population_size=12,
        alpha=1,
        selection=operators.scaled_roulette,
        component_crossover=operators.two_point,
        component_mutation=operators.redraw_genes,
    )
    limits = Limits(
        tol=0, n_iter_no_change=60, max_iter=500, max_evaluations=10**6, max_time=np.inf
    )
    populations = Populations(
        words,
        RightLetters(words),
        scheme,
        budget=limits.max_evaluations,
        rng=np.random.default_rng(0),
    )
    progress = Progress(limits)
    assert coevolve(populations, progress, verbose=0) == "tol"
    assert words.of(populations.components[populations.best]) == WANTED
    assert progress.history[-1]["best_fitness"] == 1


def test_the_loop_imports_nothing_about_rows():
    code = "import sys, umccm.evolution.search; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "umccm.evolution.populations" in loaded
    assert not {"umccm.evolution.subsets", "umccm.core.rows"} & set(loaded)
