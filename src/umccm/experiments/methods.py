"""Turn what the user names or passes into methods that are ready to run."""

import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from umccm.experiments import names
from umccm.experiments.descriptions import describe, fitness_name
from umccm.experiments.grid import Grid, checked_grid, over_grid
from umccm.experiments.parameters import parameters_of, with_budget
from umccm.experiments.records import GridPoint, MethodRecord


@dataclass(frozen=True)
class Method:
    """A classifier, after a sampler if there is one."""

    name: str
    sampler: Any  # or None
    classifier: Any
    learner: str  # the classifier's name, or "" if it is a method in its own right
    point: GridPoint | None = None

    @property
    def steps(self) -> list[Any]:
        """The sampler, if there is one, and the classifier."""
        return [step for step in (self.sampler, self.classifier) if step is not None]

    @property
    def first_step(self) -> Any:
        """The step whose parameters a budget or a grid sets."""
        return self.steps[0]

    @property
    def reads_tables(self) -> bool:
        """Whether it gets the data as given, and not encoded."""
        return self.sampler is None and _reads_tables(self.classifier)

    @property
    def shuffles(self) -> bool:
        """Whether its classifier gets the training rows in random order."""
        if self.sampler is not None:
            return True
        # A classifier of raw tables, or a splitter, may rely on the rows' time order.
        return not (self.reads_tables or _has_splitter(self.classifier))

    def with_first_step(self, step: Any) -> "Method":
        """Return the method with its `first_step` replaced."""
        if self.sampler is None:
            return replace(self, classifier=step)
        return replace(self, sampler=step)

    def record(self) -> MethodRecord:
        """Return the description of the method that `run.json` stores."""
        return MethodRecord(
            learner=self.learner,
            steps=[describe(step) for step in self.steps],
            fitness=fitness_name(self.first_step),
            point=self.point,
            encoded=not self.reads_tables,
        )


# Methods that share one resampling: a sampler with each learner, or a classifier alone.
Batch: TypeAlias = list[Method]


def resolve_methods(
    methods: Any, learner: Any, grid: Any = None, max_evaluations: int | None = None
) -> list[Batch]:
    """Make the methods that `compare`'s arguments of the same names ask for."""
    learners = _resolve_learners(learner)
    given = _by_name(names.DEFAULT_METHODS if methods is None else methods, "methods")
    batches = []
    for name, method in given.items():
        batches += _batches_of(name, method, learners)
    if max_evaluations is not None:
        batches = [_with_budget(batch, max_evaluations) for batch in batches]
    if grid is not None:
        first_steps = [batch[0].first_step for batch in batches]
        batches = _over_grid(batches, checked_grid(grid, first_steps))
    _refuse_repeats([method.name for batch in batches for method in batch], "methods")
    return batches


def load(path: str) -> Any:
    """Import `module:name`."""
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:  # Importing runs the user's code.
        raise ValueError(
            f"cannot load {path!r} as module:name ({type(error).__name__}: {error})"
        ) from error


def _batches_of(name: str, given: Any, learners: dict[str, Any]) -> list[Batch]:
    """Make one of the user's methods, with each learner if it takes one."""

    def name_with(learner_name: str) -> str:
        return f"{name} + {learner_name}" if len(learners) > 1 else name

    if isinstance(given, str) and given in names.LEARNER_METHODS:
        wrap = load(names.LEARNER_METHODS[given].factory)
        return [
            [Method(name_with(learner_name), None, wrap(learner), learner_name)]
            for learner_name, learner in learners.items()
        ]
    estimator = _make(given, name)
    if hasattr(estimator, "fit") and hasattr(estimator, "predict"):
        return [[Method(name, sampler=None, classifier=estimator, learner="")]]
    if hasattr(estimator, "fit_resample"):
        batch = [
            Method(name_with(learner_name), estimator, learner, learner_name)
            for learner_name, learner in learners.items()
        ]
        return [batch]
    raise ValueError(
        f"method {name!r} is a {type(estimator).__name__}; give a classifier (with fit "
        "and predict) or a sampler (with fit_resample)"
    )


def _with_budget(batch: Batch, max_evaluations: int) -> Batch:
    first_step = with_budget(batch[0].first_step, max_evaluations)
    return [method.with_first_step(first_step) for method in batch]


def _over_grid(batches: list[Batch], grid: Grid) -> list[Batch]:
    """Repeat each batch that has the grid's parameters at each point of the grid."""
    is_alone = sum(map(len, batches)) == 1

    def clones_of(method: Method) -> list[Method]:
        clones = over_grid(method.name, method.first_step, grid, is_alone)
        return [
            replace(method.with_first_step(step), name=name, point=point)
            for name, step, point in clones
        ]

    grid_batches = []
    for batch in batches:
        # The clones at one point have one sampler, and so form a batch again.
        for at_one_point in zip(*map(clones_of, batch), strict=True):
            grid_batches.append(list(at_one_point))
    return grid_batches


def _resolve_learners(given: Any) -> dict[str, Any]:
    """Make the classifiers that are to follow each sampler, by their names."""
    given = names.DEFAULT_LEARNER if given is None else given
    learners = {}
    for name, each in _by_name(given, "learner").items():
        if isinstance(each, str) and each in names.LEARNERS:
            entry = names.LEARNERS[each]
            learner = load(entry.factory)(**entry.parameters)
        elif isinstance(each, str) and ":" not in each:
            raise ValueError(_unknown_name("learner", each, names.LEARNERS))
        else:
            learner = _make(each, name)
        if not hasattr(learner, "predict"):
            raise ValueError(f"learner {name!r} has no predict; give a classifier")
        learners[name] = learner
    return learners


def _by_name(given: Any, argument: str) -> dict[str, Any]:
    """Turn one method, a list or a dict of them into a dict with distinct names."""
    if isinstance(given, Mapping):
        pairs = [(str(name), each) for name, each in given.items()]
    else:
        items = given if isinstance(given, list | tuple) else [given]
        pairs = [(_name_of(each), each) for each in items]
    if not pairs:
        raise ValueError(f"{argument} is empty; name at least one")
    _refuse_repeats([name for name, _ in pairs], argument)
    return dict(pairs)


def _name_of(method: Any) -> str:
    """Name a method by the end of `module:name`, or by its function or class."""
    if isinstance(method, str):
        return method.rpartition(":")[2]
    return str(getattr(method, "__name__", type(method).__name__))


def _refuse_repeats(all_names: list[str], argument: str) -> None:
    for name in all_names:
        if all_names.count(name) > 1:
            raise ValueError(f"{argument} has {name!r} twice; give each its own name")


def _make(method: Any, name: str) -> Any:
    """Return a new estimator, given a name, a class, a factory or one to copy."""
    if isinstance(method, str):
        method = _look_up(method)
    has_fit = hasattr(method, "fit") or hasattr(method, "fit_resample")
    is_factory = isinstance(method, type) or (callable(method) and not has_fit)
    try:
        # Every fold gets a copy, so find out now whether copying works.
        return clone(method() if is_factory else method, safe=False)
    except Exception as error:  # Both calls run the user's code.
        raise ValueError(
            f"cannot make and copy {name!r} ({type(error).__name__}: {error}); give an "
            "object that stores its arguments unchanged, or a function that returns one"
        ) from error


def _look_up(name: str) -> Any:
    """Import what one of our names, or `module:name`, stands for."""
    if name in names.METHODS:
        return load(names.METHODS[name].factory)
    if ":" in name:
        return load(name)
    raise ValueError(
        _unknown_name("method", name, [*names.METHODS, *names.LEARNER_METHODS])
    )


def _unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    return f"no {kind} is called {name!r}; give module:name, or {', '.join(known)}"


def _has_splitter(estimator: Any) -> bool:
    """Tell whether it, or an estimator in it, has a `cv` that is more than a number."""
    return any(
        key.rpartition("__")[2] == "cv" and not isinstance(value, int | None)
        for key, value in parameters_of(estimator).items()
    )


def _reads_tables(estimator: Any) -> bool:
    """Tell whether a classifier takes a raw table, with text, dates and blanks."""
    if isinstance(estimator, Pipeline):
        _, first_step = estimator.steps[0]
        return _reads_tables(first_step)
    if hasattr(estimator, "refit"):  # a search over parameters or thresholds
        return _reads_tables(getattr(estimator, "estimator", None))
    if not isinstance(estimator, BaseEstimator) or hasattr(estimator, "fit_resample"):
        return False
    # umccm's estimators take raw tables. Its baselines take numbers, as their peers do.
    modules = [cls.__module__ for cls in type(estimator).__mro__]
    is_ours = any(
        module.startswith("umccm.") and not module.startswith("umccm.experiments.")
        for module in modules
    )
    takes_text = bool(get_tags(estimator).input_tags.string)
    return is_ours or takes_text or isinstance(estimator, ColumnTransformer)
