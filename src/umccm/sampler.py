"""The under-sampler."""

from collections import OrderedDict
from typing import Any, ClassVar, Self

import numpy as np
from imblearn.under_sampling import RandomUnderSampler
from numpy.random import Generator
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from umccm.core.arrays import Indices, Table
from umccm.core.estimators import generator
from umccm.core.rows import read_rows
from umccm.core.targets import targets_of
from umccm.core.threads import one_thread
from umccm.encoding.history import History
from umccm.encoding.training import encode_for_training
from umccm.evolution.operators import Operators
from umccm.evolution.subsets.fitness import sampler_objective
from umccm.evolution.subsets.scout import CandidatePool, scout
from umccm.evolution.subsets.search import search
from umccm.evolution.subsets.settings import Settings
from umccm.evolution.subsets.user_fitness import UserData
from umccm.parsing import frames

# A sparse matrix with at least this share of stored cells is made dense, as sparse
# storage then saves no memory.
DENSE_SHARE = 0.5


class RowSampler(OneToOneFeatureMixin, BaseEstimator):
    """The base of our under-samplers: it validates the input and selects rows."""

    _sampling_type = "under-sampling"  # imbalanced-learn's bagging reads this.
    # A pipeline routes to both methods, so a request on fit_resample has to suffice.
    __metadata_request__fit: ClassVar = {"sample_weight": False, "groups": False}

    sampling_strategy: Any
    random_state: Any

    def fit(
        self, X: Table, y: Any, *, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Choose the rows, and store their positions in `sample_indices_`."""
        table = frames.as_table(X)
        validate_data(self, table, skip_check_array=True)
        labels = _decoded_if_one_hot(y)
        # `positions` locates in X the rows whose weight is above zero.
        rows, positions = read_rows(table.shape[0], labels, sample_weight, groups)
        targets, is_resampled = targets_of(self.sampling_strategy, rows)
        resampled = rows.classes[is_resampled].tolist()
        sizes = targets[is_resampled].tolist()
        self.sampling_strategy_ = OrderedDict(zip(resampled, sizes, strict=True))
        rng = generator(self.random_state)
        if np.count_nonzero(targets) < 2:  # There are no classes to tell apart.
            self.sample_indices_ = np.sort(positions[rows.draw(targets, rng)])
            return self
        if not targets.all():  # A class that is dropped must not affect the choice.
            is_kept = targets[rows.labels] > 0
            rows = rows[is_kept].renumbered()
            positions = positions[is_kept]
            targets = targets[targets > 0]
        table = _dense_if_filled(frames.rows_of(table, positions))
        kinds = getattr(self, "column_kinds", None)  # Not every subclass takes it.
        _, data = encode_for_training(table, rows, kinds, without_steps=[History])
        with one_thread():
            encoded = data.matrix(rng)
            pool = scout(encoded, np.arange(len(rows)), data.rows, targets, rng)
            kept = self._choose(pool, rng, UserData(X, y, positions=positions))
        self.sample_indices_ = positions[kept]
        return self

    def _choose(self, pool: CandidatePool, rng: Generator, given: UserData) -> Indices:
        """Return the sorted subset of a pool."""
        raise NotImplementedError

    def fit_resample(
        self, X: Table, y: Any, *, sample_weight: Any = None, groups: Any = None
    ) -> tuple[Any, Any]:
        """Return the chosen rows of `X` and `y`, in their own type and order.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            Columns may hold numbers, text, categories, booleans, dates, missing values.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts in the fitness. Rows of weight zero are dropped.
        groups : array-like of shape (n_samples,), optional
            In the fitness, a row is never classified by a row of its own group.
        """
        self.fit(X, y, sample_weight=sample_weight, groups=groups)
        kept = self.sample_indices_
        return frames.rows_as_given(X, kept), frames.rows_as_given(y, kept)

    def __sklearn_tags__(self) -> Tags:
        return RandomUnderSampler().__sklearn_tags__()  # We accept the same input.


def _decoded_if_one_hot(y: Any) -> Any:
    """Convert a one-hot `y` to class numbers, as imbalanced-learn does."""
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) != 2 or shape[1] < 2 or sparse.issparse(y):
        return y
    indicators = np.asarray(y)
    is_binary = np.isin(indicators, (0, 1)).all()
    if is_binary and (indicators.sum(axis=1) == 1).all():
        return indicators.argmax(axis=1)
    return y


def _dense_if_filled(table: Table) -> Table:
    """Make a well-filled sparse matrix dense, since it then encodes better."""
    if sparse.issparse(table) and table.nnz >= DENSE_SHARE * np.prod(table.shape):
        return table.toarray()
    return table


class UMCCMSampler(RowSampler):
    """Under-sampling by cooperative co-evolution (Zhai et al., 2011).

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default="auto"
        As in imbalanced-learn: "auto" reduces every class to the size of the rarest; a
        ratio is rare rows ÷ kept rows of another class; ``{label: rows}`` gives sizes,
        as does a function of `y` that returns it.
    fitness : "paper", classifier or callable, optional
        How a subset is judged. By default, by its leave-one-out nearest-neighbour
        G-means, regularized; "paper" is that G-means plain, from uniform first subsets.
        A classifier is cross-validated on the encoded table. A function
        ``(X, y, kept) -> score`` gets the data as given and the positions of the kept
        rows (in the classifier: a member's encoded rows, and class numbers). Higher is
        better, and the scale should be about 0 to 1. If it is an object with a method
        ``prepare(X, y)``, each search makes a copy of it and calls that first.
    operators : Operators or "paper", optional
        "paper" is the raw roulette, plain HUX and bit flips, with no annealing, and
        makes "paper" the default `fitness`; the subset's size then floats.
    n_subpopulations : int, default=3
        Strata that the classes above their targets share; each class gets at least one.
    subpopulation_size : int, default=12
        Selectors in each subpopulation.
    population_size : int, default=24
        Components.
    alpha : float, default=2/3
        The paper's α′, the weight of G-means in a component's fitness. The size term
        has 1 − α′.
    tol : float or "auto", default="auto"
        The paper's τ: the search ends once the best fitness gains no more than this.
        "auto" is 1e-3, or no such stop if `max_evaluations` is set.
    n_iter_no_change : int, default=10
        The generations over which that gain is taken. 1 is the rule as printed.
    max_iter : int or "auto", default="auto"
        The most generations. "auto" is 20, or no limit if `max_evaluations` is set.
    max_evaluations : int, optional
        The most distinct subsets to judge, the first population included. All are
        spent, unless a `tol`, `max_iter` or `max_time` that you set comes first.
    max_time : float, optional
        Seconds after which the search ends with the best subset so far.
    edit_minority : bool, default=False
        Give the rare class subpopulations too, which may drop a fifth of it.
    column_kinds : dict, optional
        Overrules what a column is found to be: ``{column: kind}``, by name or position,
        with the kinds "number", "date", "time", "category", "group" and "ignored",
        and "words" for free text.
        A pattern such as "%d%m%y", in place of a kind, says how dates are spelt.
    n_jobs : int, optional
        joblib workers for the evaluations. It never changes the result.
    random_state : int, RandomState or Generator, optional
        The seed.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    sample_indices_ : ndarray
        The positions of the kept rows, in ascending order.
    sampling_strategy_ : dict
        The number of rows to keep of each class that is resampled.
    history_ : list of dict
        For the first population (generation 0) and each generation: ``generation``,
        ``best_fitness``, ``mean_fitness``, the best component's ``g_mean`` and
        ``n_kept``, and ``n_evaluations`` so far.
    n_iter_ : int
        Generations run.
    n_evaluations_ : int
        Subsets judged.
    stop_reason_ : str
        "tol", "max_iter", "max_evaluations" or "max_time"; "exhausted" if the fitness
        got no new subset in 100 generations; "balanced" if no class was above its
        target.

    Examples
    --------
    >>> from umccm import UMCCMSampler, datasets
    >>> X, y = datasets.load_vehicle()
    >>> X_kept, y_kept = UMCCMSampler(random_state=0).fit_resample(X, y)
    >>> y_kept.value_counts().tolist()
    [199, 199]
    """

    def __init__(
        self,
        sampling_strategy: Any = "auto",
        *,
        fitness: Any = None,
        operators: Operators | str | None = None,
        n_subpopulations: int = 3,
        subpopulation_size: int = 12,
        population_size: int = 24,
        alpha: float = 2 / 3,
        tol: float | str = "auto",
        n_iter_no_change: int = 10,
        max_iter: int | str = "auto",
        max_evaluations: int | None = None,
        max_time: float | None = None,
        edit_minority: bool = False,
        column_kinds: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.fitness = fitness
        self.operators = operators
        self.n_subpopulations = n_subpopulations
        self.subpopulation_size = subpopulation_size
        self.population_size = population_size
        self.alpha = alpha
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.max_iter = max_iter
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.edit_minority = edit_minority
        self.column_kinds = column_kinds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _choose(self, pool: CandidatePool, rng: Generator, given: UserData) -> Indices:
        settings = Settings.of(self)
        objective = sampler_objective(
            settings.fitness,
            pool,
            given,
            draws_evenly=self.operators == "paper",
            n_jobs=settings.n_jobs,
        )
        found = search(objective, settings, rng, given.positions)
        self.history_ = found.history
        self.n_iter_ = found.n_iter
        self.n_evaluations_ = objective.n_evaluations
        self.stop_reason_ = found.stop_reason
        return found.kept
