"""The classifier whose whole model is one table."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from numpy.random import Generator
from sklearn.utils.validation import check_is_fitted, validate_data

from umccm.base import BaseClassifier, needs_decision
from umccm.classifier import UMCCMClassifier
from umccm.core.arrays import Floats, Indices, Table
from umccm.core.checks import checked_count
from umccm.core.estimators import generator, seeded_clone, seeds_from
from umccm.core.rows import read_rows
from umccm.core.threads import one_thread
from umccm.decisions.operating_points import OperatingPoint
from umccm.decisions.promise import ScoredRows
from umccm.decisions.reference import reference_of_rule
from umccm.encoding.words import Words
from umccm.nearest.table import prototype_table, scale_table
from umccm.parsing import frames
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

if TYPE_CHECKING:
    from umccm.evolution.operators import Operators
    from umccm.evolution.subsets.search import SearchResult
    from umccm.evolution.subsets.settings import Settings
    from umccm.nearest.objective import PrototypeObjective


class UMCCMPrototypeClassifier(BaseClassifier):
    """Decides each row by the nearest of a few co-evolved training rows.

    This is model distillation: the search picks the rows and columns that do best by
    the probabilities of a fitted :class:`UMCCMClassifier`. That is then dropped:
    `prototypes_` and `column_scales_` are the whole model.

    Parameters
    ----------
    n_prototypes : int, default=24
        The most rows to keep, shared evenly among the classes. Every class gets one,
        even if there are more classes than this.
    n_columns : int, default=8
        The most columns of `X` to use. A column of categories counts once.
    estimator : UMCCMClassifier, optional
        The classifier that guides the search; by default ``UMCCMClassifier()``. A clone
        is fitted, with balanced costs and a seed from `random_state`.
    costs : "balanced", "equal" or dict, default="balanced"
        As in :class:`UMCCMClassifier`. It changes the decisions, and not which rows are
        kept, so it needs no refit.
    operating_point : dict, optional
        In place of `costs`, ``{"cut": 0.2}`` flags the prototypes whose rate of the
        rare class, or of a ``"label"``, is at least that. No rows are held out, so a
        recall, a precision or a flag rate cannot be asked for.
    column_kinds : dict, optional
        As in :class:`UMCCMClassifier`.
    operators : Operators or "paper", optional
        As in :class:`UMCCMSampler`, but children are always repaired to their size. An
        operator that needs rows is replaced by the default when columns are picked.
    n_subpopulations : int, default=8
        Strata that the classes share; each gets at least one. The columns have another.
    subpopulation_size : int, default=6
        Selectors in each subpopulation.
    population_size : int, default=4
        Components.
    max_iter : int or "auto", default="auto"
        Generations. "auto" is 200, fewer beyond eight classes, or no limit if
        `max_evaluations` is set.
    max_evaluations : int, optional
        The most sets of prototypes to judge.
    max_time : float, optional
        Seconds after which the search ends with the best set so far.
    n_jobs : int, optional
        joblib workers for `estimator`. It never changes the result.
    random_state : int, RandomState or Generator, optional
        The seed.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    prototypes_ : DataFrame
        A row for each prototype: its values; its position in the training data (`row`)
        and its `label` there; the training rows that it is nearest to (`n_rows`); their
        class rates, smoothed and out of fold, which are `predict_proba`; and the
        `decision`.
    column_scales_ : DataFrame
        How each `column` enters the distance: its `reading`, `weight` and `marks`.
    column_weights_ : Series
        The most that each column can add to a distance.
    classes_ : ndarray
        The sorted labels.
    costs_ : ndarray
        The cost of each class that `costs` comes to.
    sample_indices_ : ndarray
        The prototypes' positions in the training data, in the table's order.
    history_ : list of dict
        A record of each generation, as the sampler's.
    n_iter_, n_evaluations_ : int
        The generations run, and the sets of prototypes judged.
    column_kinds_ : list of str
        How each column is read; "ignored" for those that were not chosen.
    notes_ : dict
        What was passed to `save`, in a loaded model.

    Examples
    --------
    >>> from umccm import UMCCMPrototypeClassifier, datasets
    >>> X, y = datasets.load_vehicle()
    >>> model = UMCCMPrototypeClassifier(6, n_columns=3, random_state=0).fit(X, y)
    >>> model.prototypes_.shape
    (6, 9)
    >>> nearest = model.prototypes_.loc[model.apply(X)]
    >>> bool((nearest["decision"] == model.predict(X)).all())
    True
    """

    def __init__(
        self,
        n_prototypes: int = 24,
        *,
        n_columns: int = 8,
        estimator: UMCCMClassifier | None = None,
        costs: str | Mapping[Any, float] = "balanced",
        operating_point: Mapping[str, Any] | None = None,
        column_kinds: Mapping[Any, str] | None = None,
        operators: "Operators | str | None" = None,
        n_subpopulations: int = 8,
        subpopulation_size: int = 6,
        population_size: int = 4,
        max_iter: int | str = "auto",
        max_evaluations: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.n_columns = n_columns
        self.estimator = estimator
        self.costs = costs
        self.operating_point = operating_point
        self.column_kinds = column_kinds
        self.operators = operators
        self.n_subpopulations = n_subpopulations
        self.subpopulation_size = subpopulation_size
        self.population_size = population_size
        self.max_iter = max_iter
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Table, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Pick the prototypes. The arguments are as in :meth:`UMCCMClassifier.fit`."""
        from umccm import fitting  # Imported late, as scoring never needs them.
        from umccm.nearest import training

        n_prototypes = checked_count("n_prototypes", self.n_prototypes, 2)
        n_columns = checked_count("n_columns", self.n_columns, 1)
        table = frames.as_table(X)
        rng = generator(self.random_state)
        rows, kept_rows = read_rows(table.shape[0], y, sample_weight, groups)
        self._check_decision(rows.classes)
        settings = fitting.prototype_settings(self, rows.n_classes)

        guide = self._guide(rng).fit(table, y, sample_weight, groups)
        notes = training.free_text_notes(guide.schema_)
        # The guide has found the groups, and left out the rows whose labels are late.
        found_groups = guide._groups[kept_rows]
        is_kept = found_groups >= 0
        rows = replace(rows, groups=found_groups)[is_kept]
        kept_rows = kept_rows[is_kept]
        kept_table = frames.rows_of(table, kept_rows)
        with one_thread():
            candidates = training.prepare(
                kept_table, rows, guide, n_prototypes, n_columns, rng
            )
            positions = kept_rows[candidates.pooled]
            result = self._pick(candidates.objective, settings, rng, positions)
            scales = result.picked[-1]  # The last stratum holds the scales.
            model, nearest = training.finish(
                candidates, result.kept, scales, guide.costs_, rng
            )
            out_of_fold = guide.oob_decision_function_[kept_rows]
            promised = ScoredRows.of_prototypes(model.rates, nearest, out_of_fold, rows)
            reference = reference_of_rule(
                kept_table,
                rows,
                model.schema,
                model.reader,
                model.rates_of,
                promised,
                rng,
            )

        for note in notes + training.history_notes(model.schema, guide._entities):
            warnings.warn(note, stacklevel=2)
        validate_data(self, table, skip_check_array=True)
        self.predictor_ = replace(model, rows=kept_rows[model.rows])
        self.reference_ = replace(reference, target=guide.reference_.target)
        self.classes_ = rows.classes
        self.notes_ = {}
        self.history_ = result.history
        self.n_iter_ = result.n_iter
        self.n_evaluations_ = candidates.objective.n_evaluations
        return self

    def _guide(self, rng: Generator) -> Any:
        """Return a seeded clone of `estimator`, which is to judge the probes."""
        given = UMCCMClassifier() if self.estimator is None else self.estimator
        if not isinstance(given, UMCCMClassifier):
            raise ValueError(
                f"estimator must be a UMCCMClassifier; got {given!r}, which you may "
                "wrap as UMCCMClassifier(estimator)"
            )
        if given.monotone:
            raise ValueError(
                "prototypes cannot keep the monotone constraints of their estimator; "
                "leave those out, or fit that UMCCMClassifier by itself"
            )
        # Where these are left at None, the estimator keeps its own.
        overrides = {"column_kinds": self.column_kinds, "n_jobs": self.n_jobs}
        shared = {name: value for name, value in overrides.items() if value is not None}
        guide = seeded_clone(given, seeds_from(rng))
        guide._without_steps = (Words,)  # A text has no place on a scale.
        return guide.set_params(costs="balanced", operating_point=None, **shared)

    def _pick(
        self,
        objective: "PrototypeObjective",
        settings: "Settings",
        rng: Generator,
        positions: Indices,
    ) -> "SearchResult":
        """Run the search. A subclass may pick in another way, to compare with."""
        from umccm.evolution.subsets.search import search

        return search(objective, settings, rng, positions)

    def _check_decision(self, classes: Any) -> OperatingPoint | None:
        request = super()._check_decision(classes)
        if request is not None:
            self._cut(request)  # It refuses all but a plain cut.
        return request

    def _cut(self, request: OperatingPoint) -> float:
        if request.measure != "cut":
            raise ValueError(
                "prototypes have no held-out rows from which to find a cut for a "
                f"{request.measure.replace('_', ' ')}; choose a cut from the rates in "
                "their table, or set costs"
            )
        return request.value

    def apply(self, X: Table) -> Indices:
        """Return the number, in `prototypes_`, of each row's nearest prototype."""
        table = self._aligned(X)
        return self.predictor_(table)

    def predict_proba(self, X: Table) -> Floats:
        """Return the class rates of each row's nearest prototype."""
        table = self._aligned(X)
        return self.predictor_.rates_of(table)

    def _read(self, table: Table) -> Values:
        return self.predictor_.reader(table)

    def _probabilities_of(self, values: Values) -> Floats:
        return self.predictor_.rates.take(self.predictor_.nearest_to(values), axis=0)

    def predict(self, X: Table) -> Any:
        """Return the decision of each row's nearest prototype."""
        nearest = self.apply(X)
        # Deciding once for each prototype is quicker than once for each row.
        return self.decide(self.predictor_.rates).take(nearest)

    @property
    @needs_decision
    def prototypes_(self) -> pd.DataFrame:
        decisions = self.decide(self.predictor_.rates)
        return prototype_table(self.predictor_, self.classes_, decisions)

    @property
    def column_scales_(self) -> pd.DataFrame:
        return scale_table(self.predictor_.scales, self.schema_)

    @property
    def column_weights_(self) -> pd.Series:
        return self.column_scales_.groupby("column", sort=False)["weight"].sum()

    @property
    def sample_indices_(self) -> Indices:
        return self.predictor_.rows

    @property
    def schema_(self) -> Schema:
        return self.predictor_.schema

    @property
    def _frequencies(self) -> Floats:
        check_is_fitted(self)
        assert self.reference_ is not None
        return self.reference_.curves[0].frequencies

    @property
    def _balanced_costs(self) -> Floats:
        return self.predictor_.balanced_costs
