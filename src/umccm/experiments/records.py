"""The record of a comparison: what was asked for, on which data, and each fit.

It is saved as `run.json`, whose keys are the names of these fields.
"""

from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, Self


@dataclass(frozen=True)
class Settings:
    """The options of `compare` that hold for the whole run."""

    control: str
    metric: str
    rope: float
    random_state: int
    noise: float
    preprocessing: str
    seeds: int  # fits on each fold
    max_evaluations: int | None
    grid: list[str]  # the names of its parameters


@dataclass(frozen=True)
class OwnScoreRecord:
    """A score of the user's. Its values are in `FitRecord.scores`."""

    sign: int  # −1 if lower is better, and else 1
    error: str  # the last exception that it raised, if any


@dataclass(frozen=True)
class DatasetRecord:
    """A data set, and how it was split into folds."""

    digest: str
    columns: int
    classes: list[Any]  # the label of each class number
    counts: list[int]  # the rows of each class
    positive: int  # a class number
    grouped: bool  # whether the user gave groups
    seeds: list[int]  # the first seed of each fold
    test_to_train: float  # all folds' test rows over their training rows
    notes: list[str]  # where the folds differ from those asked for

    @property
    def n_folds(self) -> int:
        return len(self.seeds)


@dataclass(frozen=True)
class GridPoint:
    """Where a method lies in a sweep, drawn along the grid's first parameter."""

    curve: str  # the method's name, with its values of the other parameters
    label: str  # its value of the first parameter, as text
    x: float | None  # that value, if all of that parameter's are numbers


@dataclass(frozen=True)
class MethodRecord:
    """The description of a method."""

    learner: str  # empty for a classifier in its own right
    steps: list[str]  # the sampler, if any, and the classifier, with their parameters
    fitness: str  # what its search maximises, if that is known
    point: GridPoint | None
    encoded: bool  # whether it got the encoded columns, and not the table as given


@dataclass(frozen=True)
class FitRecord:
    """One method on one fold, with one seed."""

    dataset: str
    method: str
    fold: int
    seed: int  # which of the fold's seeds, from 0
    random_state: int  # that seed itself
    key: str  # of its `FoldResult`
    error: str
    scores: dict[str, float] = field(default_factory=dict)  # the user's own


@dataclass(frozen=True)
class Run:
    """All that is known of a comparison, but for the fits' predictions."""

    settings: Settings
    own_scores: dict[str, OwnScoreRecord]
    versions: dict[str, str]  # of Python and the libraries
    datasets: dict[str, DatasetRecord]
    methods: dict[str, MethodRecord]
    fits: list[FitRecord]

    @cached_property
    def fits_by_pair(self) -> dict[tuple[str, str], list[FitRecord]]:
        """The fits of each data set and method."""
        by_pair: dict[tuple[str, str], list[FitRecord]] = {}
        for fit in self.fits:
            by_pair.setdefault((fit.dataset, fit.method), []).append(fit)
        return by_pair

    def to_json(self) -> dict[str, Any]:
        """Return plain values, laid out as in `run.json`."""
        fits = [asdict(fit) for fit in self.fits]
        if not self.own_scores:
            for fit in fits:
                del fit["scores"]
        return {
            **asdict(self.settings),
            "scores": {name: asdict(each) for name, each in self.own_scores.items()},
            "versions": dict(self.versions),
            "datasets": {name: asdict(each) for name, each in self.datasets.items()},
            "methods": {name: asdict(each) for name, each in self.methods.items()},
            "results": fits,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """Undo `to_json`."""
        methods = {}
        for name, method in saved["methods"].items():
            point = GridPoint(**method["point"]) if method["point"] else None
            methods[name] = MethodRecord(**(method | {"point": point}))
        return cls(
            settings=Settings(**{f.name: saved[f.name] for f in fields(Settings)}),
            own_scores={
                name: OwnScoreRecord(**score) for name, score in saved["scores"].items()
            },
            versions=saved["versions"],
            datasets={
                name: DatasetRecord(**data) for name, data in saved["datasets"].items()
            },
            methods=methods,
            fits=[FitRecord(**fit) for fit in saved["results"]],
        )
