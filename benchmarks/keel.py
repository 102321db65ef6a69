"""KEEL's 44 sets and partitions: every method, KEEL's own figures, and the searches."""

import sys
from functools import cache

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from benchmarks.tables import by_set, markdown
from umccm import UMCCMSampler, compare
from umccm.experiments import names
from umccm.experiments.boosting import RUSBoostClassifier
from umccm.experiments.partitions import read_partitioned_sets

FILE = "keel-partitions.zip"
SLOW = ["easy-ensemble", "iht", "eusboost", "cnn"]  # They take most of the time.
BUDGET = 10_000
OURS, CHC, CONTROLS = "co-evolution", "chc", ["hill-climbing", "random-search"]

# Balanced accuracy of KEEL's own Java code, over five seeds and over three.
KEELS = pd.DataFrame.from_dict(
    {
        "abalone9-18": (0.784, 0.772),
        "abalone19": (0.658, 0.682),
        "ecoli4": (0.897, 0.866),
        "ecoli-0-1-3-7_vs_2-6": (0.771, 0.793),
        "glass2": (0.698, 0.751),
        "glass4": (0.856, 0.842),
        "glass-0-1-6_vs_2": (0.640, 0.689),
        "yeast-1_vs_7": (0.741, 0.716),
        "yeast-2_vs_8": (0.777, 0.776),
        "yeast-0-5-6-7-9_vs_4": (0.799, 0.793),
        "yeast4": (0.836, 0.845),
        "yeast6": (0.852, 0.869),
    },
    orient="index",
    columns=["rusboost", "under-bagging"],
)


class LikeKeel(RUSBoostClassifier):
    """RUSBoost or UnderBagging, with the departures of KEEL's that `like` names."""

    def __init__(self, boosts=True, like=(), random_state=None):
        super().__init__(random_state=random_state)
        self.boosts = boosts
        self.like = like

    def _default_estimator(self):
        tree = super()._default_estimator()
        return SmoothedTree(**tree.get_params()) if "confidence" in self.like else tree

    def _pick(self, X, rows, rng):
        if "replacement" not in self.like:
            return super()._pick(X, rows, rng)
        rare, common = sorted(rows.by_class, key=len)
        return np.concatenate([rare, rng.choice(common, len(rare))])

    def _grow(self, X, rows, rng):
        if self.boosts:
            weights = super()._grow(X, rows, rng)
        else:
            weights = np.ones(self.n_estimators)
            for _ in weights:
                self._add(X, rows, self._pick(X, rows, rng), rng)
        if "stop" in self.like:
            weights[self._n_rounds(X, rows.labels, weights) :] = 0
        return weights

    def _n_rounds(self, X, labels, weights):
        """KEEL ends once the vote is right on 99.9% of a round's own rows."""
        votes = 0
        for number, kept in enumerate(self.estimators_samples_):
            votes += weights[number] * self.estimators_[number].predict_proba(X)
            is_right = votes[kept].argmax(axis=1) == labels[kept]
            if is_right.mean() > 0.999 and weights[: number + 1].any():
                break
        return number + 1


class SmoothedTree(DecisionTreeClassifier):
    """A leaf's shares get Laplace's correction: one more row of each class."""

    def predict_proba(self, X):
        in_leaf = self.tree_.weighted_n_node_samples[self.apply(X), None]
        counts = super().predict_proba(X) * in_leaf + 1
        return counts / counts.sum(axis=1, keepdims=True)


@cache
def _read(path):
    return read_partitioned_sets(path)


def _compare(data, runs, methods, only=None, **options):
    sets = _read(data.folder / FILE)
    sets = {name: sets[name] for name in (sets if only is None else only)}
    return compare(
        {name: (X, y) for name, (X, y, _) in sets.items()},
        methods,
        cv={name: folds for name, (_, _, folds) in sets.items()},
        preprocessing="minmax",
        out=runs.out / "folds",
        report=False,
        n_jobs=runs.jobs,
        **options,
    )


def run(part, data, runs):
    if not (data.folder and (data.folder / FILE).exists()):
        print(f"skipped {part}: --data has no {FILE}", file=sys.stderr)
        return []
    return globals()[part](data, runs)


def keel(data, runs):
    """Every named method, with a tree after each sampler.

    The baselines' scores are taken from an earlier call's file, if there is one, so
    that a change to our own methods is soon measured.
    """
    file = runs.out / f"keel.{runs.environment}.csv"
    named = [*names.METHODS, *names.LEARNER_METHODS]
    if file.exists():
        earlier = pd.read_csv(file)
        earlier = earlier[~earlier["method"].str.startswith("umccm")]
        named = [name for name in named if name not in set(earlier["method"])]
        yield earlier
    quick = [name for name in named if name not in SLOW]
    for methods in [quick, *([name] for name in SLOW if name in named)]:
        yield _compare(data, runs, methods, learner="tree").scores


def keel_figures(data, runs):
    """Ours on the twelve sets; with KEEL's early stop; and with all its departures."""
    everything = ("stop", "replacement", "confidence")
    methods = {
        "rusboost": "rusboost",
        "rusboost, with the stop": LikeKeel(like=("stop",)),
        "rusboost, with all departures": LikeKeel(like=everything),
        "under-bagging": "under-bagging",
        "under-bagging, with the stop": LikeKeel(False, ("stop", "replacement")),
        "under-bagging, with all departures": LikeKeel(False, everything),
    }
    yield _compare(data, runs, methods, only=KEELS.index, seeds=5).scores


def keel_searches(data, runs):
    """Each search's last fitness at one budget, and what 1-NN makes of its subset."""
    methods = {name: name for name in [CHC, *CONTROLS, "rus"]}
    methods[OURS] = UMCCMSampler(fitness="paper")
    result = _compare(data, runs, methods, learner="1nn", max_evaluations=BUDGET)
    scores = result.scores.assign(fitness=np.nan)
    for (dataset, method), fits in scores.groupby(["dataset", "method"]):
        # Our size is exact, so G is what CHC's fitness gives for the same subset.
        column = "g_mean" if method == OURS else "best_fitness"
        last = result.history(dataset, method).groupby("fold")[column].last()
        scores.loc[fits.index, "fitness"] = fits["fold"].map(last).astype(float)
    yield scores


def report_keel(scores):
    titles = {
        "balanced_accuracy": "Balanced accuracy",
        "g_mean": "G-means",
        "average_precision": "Average precision",
    }
    table = pd.DataFrame(
        {t: by_set(scores, m).mean(skipna=False) for m, t in titles.items()}
    )
    n_failed = by_set(scores, "g_mean").isna().sum()
    table["Sets failed"] = n_failed.astype(str).replace("0", "")
    table = table.sort_values("Balanced accuracy", ascending=False)
    yield f"## KEEL's {scores['dataset'].nunique()} sets"
    yield markdown(table.rename(index="`{}`".format).rename_axis("Method"))


def report_keel_figures(scores):
    ours = by_set(scores, "balanced_accuracy").mean()[scores["method"].unique()]
    keels = pd.Series({name: KEELS[name.split(",")[0]].mean() for name in ours.index})
    table = pd.DataFrame({"Ours": ours, "KEEL's": keels, "Difference": ours - keels})
    yield "## Beside KEEL's own code"
    yield markdown(table.rename_axis("Balanced accuracy on twelve sets"))


def report_keel_searches(scores):
    fitness = by_set(scores, "fitness").round(6)  # Less is the rounding of float32.
    searches = [OURS, CHC, *CONTROLS]
    leads = fitness[searches].rsub(fitness[OURS], axis=0).drop(columns=OURS)
    records = {
        name: f"{(lead > 0).sum()}, {(lead == 0).sum()}, {(lead < 0).sum()}"
        for name, lead in leads.items()
    }
    table = pd.DataFrame(
        {
            "Final fitness": fitness.mean(),
            "Sets that ours wins, ties, loses": pd.Series(records),
            "Test G-means": by_set(scores, "g_mean").mean(),
        }
    )
    yield f"## Searches at {BUDGET:,} evaluations"
    yield markdown(table.loc[[*searches, "rus"]].rename_axis("Search"), digits=4)
