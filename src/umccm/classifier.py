"""The classifier."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, validate_data

from umccm.base import BaseClassifier
from umccm.committee.predictor import MAX_BLOCK_ROWS
from umccm.core.arrays import Floats, Table
from umccm.core.checks import check_running, checked_count
from umccm.core.estimators import generator, is_learner
from umccm.core.matrices import BATCH_CELLS, MAX_CELLS_OF_A_ROW, batches, blocks
from umccm.core.rows import read_rows
from umccm.core.threads import one_thread
from umccm.decisions.explanations import check_width, explain
from umccm.decisions.rate_curves import cautious_table
from umccm.decisions.reference import learn_reference
from umccm.decisions.top_words import leak_questions, top_words
from umccm.encoding.history import History
from umccm.encoding.inventions import formulas_table
from umccm.encoding.training import encode_for_training
from umccm.parsing import frames
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.monotone import read_monotone


class UMCCMClassifier(BaseClassifier):
    """An ensemble whose members learn from co-evolved rows and invented columns.

    `predict_proba` is true to the class frequencies in training. `predict` takes the
    class with the largest probability × cost, so on imbalanced data its default cut
    is not at 0.5.

    Parameters
    ----------
    estimator : classifier or list of classifiers, optional
        The learners of each member. By default: a ridge regression, a mixture
        discriminant (a few Gaussians for each class) and boosted trees. Small data also
        gets extra-trees, and a kernel ridge regression on a few rows, the landmarks.
    n_estimators : int or "auto", default="auto"
        Members; "auto" is 6, or 4 on large data or above 20 classes.
    sampler : sampler, optional
        Picks each member's rows: ``UMCCMSampler(max_iter=2)`` by default, or any
        sampler that sets ``sample_indices_``. If its ``sampling_strategy`` is "auto",
        the classifier sets the class targets. Its seed comes from `random_state`.
    costs : "balanced", "equal" or dict, default="balanced"
        The cost of missing a row of each class. "balanced" serves G-means: it is
        1 ÷ (frequency × out-of-fold recall). "equal" picks the likeliest class. In
        ``{label: cost}``, a class left out costs 1. Changing it needs no refit.
    operating_point : dict, optional
        In place of `costs`, what to reach for the rare class: ``{"recall": 0.8}``,
        ``{"precision": 0.3}``, ``{"flag_rate": 0.01}``, or a ``"cut"`` on its
        probability. A ``"label"`` names another class, and is needed among more than
        two. Changing it needs no refit.
    max_formulas : int, default=8
        The most columns that a member's search may invent: formulas of numbers, such as
        ``wear * torque``, and crosses of categories. 0 turns it off.
    monotone : dict, optional
        ``{column: 1}`` if the rare class's probability must never fall as that number
        grows, and -1 if it must never rise; by name or position. This holds exactly,
        for any row. It needs two classes, and the default learners.
    column_kinds : dict, optional
        Overrules what a column is found to be: ``{column: kind}``, by name or position,
        with the kinds "number", "date", "time", "category", "group" and "ignored",
        and "words" for free text.
        A "returning" column is a category whose values will come back, whereas those of
        a "group" will be new. New rows will lie within the range of a "date", and be
        later than the "time".
        A pattern such as "%d%m%y", in place of a kind, says how dates are spelt.
    n_jobs : int, optional
        joblib workers for the members. It never changes the result.
    random_state : int, RandomState or Generator, optional
        The seed.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    costs_ : ndarray
        The cost of each class that `costs` comes to, or with two classes,
        `operating_point`.
    label_
        The class of `operating_point`, or else the rare class.
    cut_ : float
        The probability of `label_` at or above which it is predicted; NaN where costs
        decide among more than two classes.
    estimators_samples_ : list of ndarray
        The positions of the rows that each member learnt from. A member picks rows in
        two rounds, the second favouring the first's mistakes; this has both.
    history_ : list
        The ``history_`` of each member's first search.
    feature_importances_ : ndarray
        How much each column, as given, helps on held-out rows; they add up to 1.
    formulas_ : DataFrame
        The best `max_formulas` of the members' invented columns, best first. It has the
        `formula`, which ``X.eval`` computes unless it is a cross, "a by b"; a tuple of
        its `columns`; and its `gain`, the members' mean evidence for it as a χ².
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Each row's probabilities from a member that never saw it or its group. It is
        NaN for a row that has weight zero, whose label seems late, whose group holds a
        class too small to split, or that has a copy in another fold. There are at least
        four folds, so with fewer than four members some folds are NaN too.
    oob_score_ : float
        The G-means of the decisions that follow from those; NaN without two classes.
        It is the lowest in `estimates_`.
    estimates_ : DataFrame
        The held-out `g_mean`, `roc_auc` and `average_precision` for each kind of new
        row that scores differently: "similar", "new <column>" or "later". The costs and
        `oob_decision_function_` follow the worst, unless `column_kinds` rules it out.
    column_kinds_ : list of str
        How each column was read.
    categories_ : list of list of str
        Each column's known categories.
    notes_ : dict
        What was passed to `save`, in a loaded model.

    Examples
    --------
    >>> from umccm import UMCCMClassifier, datasets
    >>> X, y = datasets.load_vehicle()
    >>> model = UMCCMClassifier(random_state=0).fit(X, y)
    >>> model.oob_score_ > 0.95
    True
    >>> model.predict_proba(X.head(3)).shape
    (3, 2)
    """

    # Encoding steps to skip. The prototype classifier fits this class as its guide, and
    # turns off the step that prototypes cannot imitate.
    _without_steps: tuple[type, ...] = ()

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int | str = "auto",
        sampler: Any = None,
        costs: str | Mapping[Any, float] = "balanced",
        operating_point: Mapping[str, Any] | None = None,
        max_formulas: int = 8,
        monotone: Mapping[Any, int] | None = None,
        column_kinds: Mapping[Any, str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.sampler = sampler
        self.costs = costs
        self.operating_point = operating_point
        self.max_formulas = max_formulas
        self.monotone = monotone
        self.column_kinds = column_kinds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Table, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Train the members and the stack.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            Columns may hold numbers, text, categories, booleans, dates, missing values.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts. Rows of weight zero are dropped.
        groups : array-like of shape (n_samples,), optional
            Rows of one group, such as one patient, stay on one side of every split.
        """
        from umccm import fitting  # Imported late, as predicting does not need them.
        from umccm.committee import inventing, training

        estimators, n_members = self._checked_estimators(), self._checked_members()
        max_formulas = checked_count("max_formulas", self.max_formulas, 0)
        table = frames.as_table(X)
        n_rows = table.shape[0]
        rows, positions = read_rows(n_rows, y, sample_weight, groups)
        classes = rows.classes
        self._check_decision(classes)
        monotone = read_monotone(self.monotone, table, len(classes))
        training_table = frames.rows_of(table, positions)
        encoding, data = encode_for_training(
            training_table,
            rows,
            self.column_kinds,
            self.n_jobs,
            self._without_steps,
            monotone,
        )
        kept = data.validation.kept  # Rows whose labels are late are left out.
        training_table = frames.rows_of(training_table, kept)
        positions = positions[kept]
        scenarios, as_if_new = data.validation.scenarios, data.as_if_new
        rows, rng = data.rows, generator(self.random_state)
        inventor = inventing.Inventor(encoding, data.source, max_formulas)
        with one_thread():
            fits = training.train_members(
                data,
                fitting.picker(self.sampler, rows),
                inventor,
                rng,
                estimators=estimators,
                n_members=n_members,
                n_jobs=self.n_jobs,
                verbose=bool(self.verbose),
            )
            encoding, fits, best_formulas = training.merge_inventions(fits, inventor)
            del data, inventor  # The encoded table is most of a large fit's memory.
            self.committee_, held_out = training.form_committee(
                fits, scenarios, rows, monotone is not None, rng
            )
            reference = learn_reference(
                training_table,
                rows,
                encoding,
                self.committee_,
                held_out,
                as_if_new,
                rng,
            )

        validate_data(self, table, skip_check_array=True)
        self.classes_, self.encoding_, self.notes_ = classes, encoding, {}
        self.reference_ = replace(reference, target=str(getattr(y, "name", "") or ""))
        self.formulas_ = formulas_table(best_formulas, encoding.schema)
        self.history_ = [each.history for each in fits]
        self.estimators_samples_ = [positions[each.subset] for each in fits]
        self.feature_importances_ = training.column_importances(fits, encoding)
        self.estimates_, worst = fitting.estimates(held_out, rows, self._cost_weighted)
        self.oob_decision_function_ = np.full((n_rows, len(classes)), np.nan)
        self.oob_decision_function_[positions] = worst.probabilities
        # Prototypes learn from the same rows, in the same groups; -1 is a row left out.
        self._groups = np.full(n_rows, -1)
        self._groups[positions] = rows.groups
        self.oob_score_ = float(self.estimates_["g_mean"].min())
        for question in leak_questions(
            encoding,
            self.feature_importances_,
            self._position(None),
            len(classes),
            self.column_kinds,
        ):
            warnings.warn(question, stacklevel=2)
        return self

    def _checked_members(self) -> int | None:
        if self.n_estimators == "auto":
            return None
        return checked_count('n_estimators, if not "auto",', self.n_estimators, 1)

    def _checked_estimators(self) -> list[Any] | None:
        """Check the parameters, and return the user's learners as a list."""
        check_running(self.n_jobs, self.verbose)
        if self.estimator is None:
            return None
        is_list = isinstance(self.estimator, list | tuple)
        estimators = list(self.estimator) if is_list else [self.estimator]
        if not estimators or not all(map(is_learner, estimators)):
            raise ValueError(
                "estimator must be a scikit-learn classifier or a list of them; "
                f"got {self.estimator!r}"
            )
        if self.monotone:
            raise ValueError(
                "your own learners cannot be held to monotone constraints; leave out "
                "estimator, or monotone"
            )
        return estimators

    def predict_proba(self, X: Table) -> Floats:
        """Return the probability of each class in `classes_`, for each row of `X`."""
        table = self._aligned(X)
        probabilities = np.empty((table.shape[0], len(self.classes_)))
        cells_per_row = min(table.shape[1], MAX_CELLS_OF_A_ROW)
        for rows in batches(len(probabilities), cells_per_row):
            values = self._read(frames.rows_of(table, rows))
            probabilities[rows] = self._probabilities_of(values)
        return probabilities

    @property
    def _entities(self) -> list[int]:
        steps = self.encoding_.steps
        return [step.codes.column for step in steps if isinstance(step, History)]

    def _read(self, table: Table) -> Values:
        return self.encoding_.read(table)

    def _probabilities_of(self, values: Values) -> Floats:
        # A table of categories may be far wider once encoded, so it is split again.
        n_blocks = BATCH_CELLS // (MAX_BLOCK_ROWS * self.encoding_.width)
        n_rows = MAX_BLOCK_ROWS * max(1, n_blocks)
        if len(values) <= n_rows:
            return self.committee_(self.encoding_.encode(values))
        parts = map(values.take, blocks(len(values), n_rows))
        return np.concatenate([self._probabilities_of(part) for part in parts])

    def explain(self, X: Table, label: Any = None) -> pd.DataFrame:
        """Return each column's Shapley contribution to each row's log odds.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to explain, perhaps none. Each takes about as long as scoring 500.
        label : optional
            The class whose log odds are explained. By default `label_`: the rare class,
            unless `operating_point` names another.

        Returns
        -------
        DataFrame
            With the columns and the index of `X`. A row adds up to its log odds minus
            ``attrs["base"]``. A column that the model does not use has zeros.

        Examples
        --------
        >>> from umccm import UMCCMClassifier, datasets
        >>> X, y = datasets.load_vehicle()
        >>> UMCCMClassifier(random_state=0).fit(X, y).explain(X.head(3)).shape
        (3, 18)
        """
        check_is_fitted(self)
        check_width(self.schema_)
        background, k = self._reference("reasons").background, self._position(label)
        assert background is not None
        return explain(self.encoding_, self.committee_, background, k, X, self._aligned)

    def top_words(self, n: int = 10, label: Any = None) -> pd.DataFrame:
        """Return the words of free text that speak most for a class, and against it.

        Parameters
        ----------
        n : int, default=10
            The most words on each side, for each column.
        label : optional
            The class. By default `label_`.

        Returns
        -------
        DataFrame
            The `column`, the `word` or pair of words, and its `weight`: positive for
            the class, negative against it. It is a standardised coefficient, so a word
            of few texts counts for less. Each column's words are sorted by descending
            weight, and those under a tenth of its strongest are left out. A column
            whose words do not predict the class has no rows.

        Examples
        --------
        >>> import pandas as pd
        >>> X = pd.DataFrame({"note": [f"card {'stolen' if i % 4 else 'found'} {i}"
        ...                            for i in range(80)]})
        >>> y = ["lost" if i % 4 else "back" for i in range(80)]
        >>> model = UMCCMClassifier(column_kinds={"note": "words"}).fit(X, y)
        >>> words = model.top_words(1, label="lost")
        >>> words["word"].tolist(), (words["weight"] > 0).tolist()
        (['stolen', 'card found'], [True, False])
        """
        check_is_fitted(self)
        n, k = checked_count("n", n, 1), self._position(label)
        return top_words(self.encoding_, k, len(self.classes_), n)

    def operating_points(self, label: Any = None) -> pd.DataFrame:
        """Return the cuts to choose from, and what each gave on held-out rows.

        Parameters
        ----------
        label : optional
            The class to flag. By default that of `operating_point`, or the rare class.

        Returns
        -------
        DataFrame
            A row for each `cut` on the class's probability, descending, with its
            `recall`, `precision` and `flag_rate`. Each has a 95% interval, as in
            `recall_low` and `recall_high`.
        """
        check_is_fitted(self)
        k = self._position(label)
        return cautious_table(self._curves(k), k)

    @property
    def _frequencies(self) -> Floats:
        return self.committee_.stack.frequencies

    @property
    def schema_(self) -> Schema:
        return self.encoding_.schema

    @property
    def _balanced_costs(self) -> Floats:
        return self.committee_.balanced_costs
