"""The result of a comparison, and the questions that it answers."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from umccm.core.checks import checked_choice, checked_number
from umccm.experiments import revisions, sentences, statistics, store, tables
from umccm.experiments.fold_result import FoldResult
from umccm.experiments.fold_scores import score_table
from umccm.experiments.histories import HISTORY_COLUMNS
from umccm.experiments.names import METRICS, Metric
from umccm.experiments.records import FitRecord, Run
from umccm.experiments.scores import checked_scores
from umccm.reporting.tables import FormattedTable, to_latex, to_markdown, to_text


class Comparison:
    """What `umccm.compare` returns.

    A method that failed on any fold of a data set has no mean for that set, and takes
    no part in overall means, ranks or tests. A data set on which every method failed
    is left out of them instead. Where a method takes `metric`, it is a column of
    `scores`, by default the one given to `compare`.

    Attributes
    ----------
    scores : DataFrame
        One row for each data set, method, fold and seed. `error` says why one failed.
    metrics : dict
        The scores that `metric` may name, yours included.
    run : dict
        The seeds, parameters and versions, as in `run.json`.
    record : Run
        The same as typed objects, for umccm's own code.

    Examples
    --------
    >>> from umccm import compare, datasets
    >>> data = {"vehicle": datasets.load_vehicle()}
    >>> result = compare(data, ["none", "rus"], learner="5nn", verbose=False)
    >>> result.summary().index.tolist()
    ['none', 'rus']
    >>> result.significance().columns.tolist()[:5]
    ['difference', 'wins', 'ties', 'losses', 'p_value']
    """

    def __init__(self, record: Run, by_key: dict[str, FoldResult]) -> None:
        self.record = record
        self._by_key = by_key
        self.metrics = METRICS | {
            name: Metric(name, score.sign) for name, score in record.own_scores.items()
        }
        self.scores = score_table(record, by_key)
        fits = self.scores.groupby(["dataset", "method"])[list(self.metrics)]
        # A mean over only some of the folds would not be comparable to the others.
        has_every_fit = fits.count().eq(fits.size(), axis=0)
        means = fits.mean().where(has_every_fit).unstack("method")
        datasets, methods = list(record.datasets), list(record.methods)
        self._means = {
            name: means[name].reindex(index=datasets, columns=methods)
            for name in self.metrics
        }

    @cached_property
    def run(self) -> dict[str, Any]:
        """The seeds, parameters and versions, as in `run.json`."""
        return self.record.to_json()

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open the last comparison that finished with `out=folder`."""
        return cls(*store.load_run(Path(folder)))

    def __repr__(self) -> str:
        return to_text(self.formatted_summary(""))

    def select(
        self,
        methods: Iterable[str] | None = None,
        datasets: Iterable[str] | None = None,
        *,
        control: str | None = None,
        metric: str | None = None,
        rope: float | None = None,
    ) -> Self:
        """Keep some methods or data sets, in the order given, and rank them anew.

        If the control is left out, the first method takes its place.
        """
        settings = replace(
            self.record.settings, metric=self._metric(metric), rope=self._rope(rope)
        )
        record = replace(self.record, settings=settings)
        selected = revisions.selection(record, methods, datasets, control)
        return type(self)(selected, self._by_key)

    def with_scores(self, scores: Mapping[str, Any]) -> Self:
        """Add scores of your own, `{name: function or Score}`, without a refit."""
        own_scores = checked_scores(scores)
        if not own_scores:
            return self
        record = self.record
        for name, score in own_scores.items():
            record = revisions.with_own_score(record, self._by_key, name, score)
        return type(self)(record, self._by_key)

    @property
    def failures(self) -> pd.DataFrame:
        """Each data set and method that failed, on how many folds, and why."""
        failed = self.scores[self.scores["error"] != ""]
        errors = failed.groupby(["dataset", "method"], sort=False)["error"]
        return errors.agg(folds="size", error="first").reset_index()

    @property
    def notes(self) -> list[str]:
        """Where the folds differ from those asked for, and what failed or stalled."""
        return sentences.notes(self.record, self._by_key)

    def table(self, metric: str | None = None) -> pd.DataFrame:
        """Mean over the folds, with a row per data set and a column per method."""
        return self._means[self._metric(metric)].copy()

    def std(self, metric: str | None = None, over: str = "folds") -> pd.DataFrame:
        """The sample standard deviations that go with `table`.

        With `over="folds"` they are of all the fits; with `"seeds"`, of each seed's
        mean over the folds, which shows the effect of the method's own randomness.
        """
        keys = ["dataset", "method", "seed"]
        if checked_choice("over", over, ("folds", "seeds")) == "folds":
            keys.append("fold")
        values = self.scores.groupby(keys)[self._metric(metric)].mean()
        spread = values.groupby(["dataset", "method"]).std().unstack("method")
        means = self.table(metric)
        return spread.reindex_like(means).where(means.notna())

    def ranks(self, metric: str | None = None) -> pd.DataFrame:
        """Each method's rank on each data set; the best is 1."""
        return statistics.ranks(self._sign(metric) * self._complete(metric))

    def summary(self, metric: str | None = None) -> pd.DataFrame:
        """Each score's mean over the data sets, and `mean_rank` by `metric`."""
        means = {name: self._complete(name).mean() for name in self.metrics}
        summary = pd.DataFrame({**means, "mean_rank": self.ranks(metric).mean()})
        return summary.reindex(list(self.record.methods)).rename_axis("method")

    def friedman(self, metric: str | None = None) -> tuple[float, float]:
        """Friedman's statistic and p-value; NaN below three methods or two sets."""
        return statistics.friedman(self._complete(metric))

    def iman_davenport(self, metric: str | None = None) -> tuple[float, float]:
        """Iman and Davenport's F and p-value; NaN where `friedman` is."""
        return statistics.iman_davenport(self._complete(metric))

    def significance(
        self, metric: str | None = None, control: str | None = None
    ) -> pd.DataFrame:
        """Test the control against each other method.

        Over several data sets this is Wilcoxon's signed-ranks test; on one it is the
        corrected resampled t-test over the folds. Both are two-sided.

        Parameters
        ----------
        metric : str, optional
        control : str, optional
            By default the one given to `compare`.

        Returns
        -------
        DataFrame
            A row for each other method: the mean `difference`, control minus method;
            the control's `wins`, `ties` and `losses`, in data sets or else in folds;
            `p_value`; `p_holm`, after Holm's correction; the `test`; and the `verdict`
            on the control at 5%: better, worse or undecided. Wilcoxon's test adds
            `r_plus` and `r_minus`, the rank sums for and against the control. There is
            no row for a method that failed, and none at all if the control did.
        """
        control, sign = self._control(control), self._sign(metric)
        table, test_to_train = self._complete(metric), None
        if len(table) == 1:
            dataset = table.index[0]
            test_to_train = self.record.datasets[dataset].test_to_train
            fits = self.scores[self.scores["dataset"] == dataset]
            # Average over the seeds, which are no independent samples for the test.
            by_fold = fits.groupby(["fold", "method"])[self._metric(metric)].mean()
            table = by_fold.unstack("method")[table.columns]
        # The tests take higher as better; the difference gets its own sign back.
        tests = statistics.against_control(sign * table, control, test_to_train)
        return tests.assign(difference=sign * tests["difference"])

    def bayesian(
        self,
        metric: str | None = None,
        control: str | None = None,
        rope: float | None = None,
    ) -> pd.DataFrame:
        """The Bayesian signed-rank test of the control against each other method.

        Parameters
        ----------
        metric, control : str, optional
        rope : float, optional
            Differences up to this do not matter; by default as given to `compare`.

        Returns
        -------
        DataFrame
            A row for each other method, with the probabilities that the control is
            `better`, `equivalent` or `worse`. It is empty on one data set.
        """
        table = self._sign(metric) * self._complete(metric)
        rope = self._rope(rope)
        leads = statistics.leads_of(table, self._control(control))
        # The test needs at least two data sets.
        rivals = leads.columns if len(table) > 1 else leads.columns[:0]
        rows = [statistics.bayesian_signed_rank(leads[name], rope) for name in rivals]
        return pd.DataFrame(rows, rivals, ["better", "equivalent", "worse"])

    def answer(self) -> list[str]:
        """Say in a few sentences which method is best, and how sure that is.

        Methods that failed are named first: one of them might have been better.
        """
        settings = self.record.settings
        table, metric = self._complete(settings.metric), self.metrics[settings.metric]
        if table.empty:
            return [f"No method has a {metric.title} on every data set."]
        _, friedman_p = self.friedman()
        _, iman_davenport_p = self.iman_davenport()
        headline = sentences.best(table, metric)
        failures = self.failures[self.failures["dataset"].isin(table.index)]
        if len(failures):
            unranked = sentences.unranked(failures, n_datasets=len(table))
            headline = f"{unranked} Of the others, {headline}"
        text = [headline]
        text += sentences.ranks_differ(friedman_p, iman_davenport_p)
        control = settings.control
        if control not in table:
            return [*text, f"{control} is not tested: it lacks a score on some folds."]
        tests = self.significance()
        return text + sentences.against_control(tests, control, n_datasets=len(table))

    def predictions(self, dataset: str, method: str) -> pd.DataFrame:
        """The method's prediction for each test row.

        Returns
        -------
        DataFrame
            `fold`, `seed`, `row` (its position in the data), `true`, `predicted`; then
            `probability_<label>` for each class, or `decision_<label>` if the method
            has only a decision function.
        """
        fits = self._fits_of(dataset, method)
        classes = np.array(self.record.datasets[dataset].classes)
        frames = []
        for fit in fits:
            arrays = self._by_key[fit.key].arrays
            columns = {
                "fold": fit.fold,
                "seed": fit.seed,
                "row": arrays["row"],
                "true": classes[arrays["true"]],
                "predicted": classes[arrays["predicted"]],
            }
            for kind in arrays.keys() & {"probability", "decision"}:
                for code, label in enumerate(classes):
                    columns[f"{kind}_{label}"] = arrays[kind][:, code]
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def kept(self, dataset: str, method: str) -> pd.DataFrame:
        """What a sampler kept: `fold`, `seed` and `row`, a position in the data.

        Synthetic rows are not listed. It is empty for a classifier, unless that
        has `sample_indices_`.
        """
        frames = []
        for fit in self._fits_of(dataset, method):
            kept = self._by_key[fit.key].kept
            rows = np.zeros(0, int) if kept is None else kept
            frames.append(
                pd.DataFrame({"fold": fit.fold, "seed": fit.seed, "row": rows})
            )
        return pd.concat(frames, ignore_index=True)

    def history(self, dataset: str, method: str) -> pd.DataFrame:
        """A search's `history_` on each `fold` and `seed`, with a row per generation.

        It is empty for other methods. For an ensemble it is the first member's.
        """
        rows = [
            {"fold": fit.fold, "seed": fit.seed, **generation}
            for fit in self._fits_of(dataset, method)
            for generation in self._by_key[fit.key].history
        ]
        history = pd.DataFrame(rows, columns=["fold", "seed", *HISTORY_COLUMNS])
        return history.astype({"generation": int})

    def outcomes(self, dataset: str, method: str) -> list[FoldResult]:
        """Each fit's measurements, arrays and history, as they are saved."""
        return [self._by_key[fit.key] for fit in self._fits_of(dataset, method)]

    def formatted(
        self, metric: str | None = None, std: bool | str = False
    ) -> FormattedTable:
        """The cells of `to_latex`: `table`, with means and mean ranks below it.

        `std=True` or `"seeds"` adds ± the standard deviation, as `std` gives it.
        """
        name = self._metric(metric)
        display = self.metrics[name]
        caption, spread = f"{display.title}, mean over the folds", None
        if std:
            over = "folds" if std is True else str(std)
            caption += f" ± standard deviation over the {over}"
            spread = self.std(name, over)
        table = tables.by_dataset(self.table(name), display, caption, spread)
        tables.mark_failures(table, self.failures)
        if len(table.rows) > 1:
            means, mean_ranks = self._complete(name).mean(), self.ranks(name).mean()
            tables.add_totals(table, means, mean_ranks, display)
        return table

    def formatted_summary(
        self, caption: str = "Means over the data sets"
    ) -> FormattedTable:
        """The cells of `summary`'s main scores, and of the ranking metric."""
        name = self.record.settings.metric
        return tables.format_summary(
            self.summary(), {name: self.metrics[name]}, caption
        )

    def to_latex(
        self,
        metric: str | None = None,
        std: bool | str = False,
        *,
        label: str | None = None,
        split: bool = True,
    ) -> str:
        """Typeset `formatted` for LaTeX with `booktabs` and `graphicx`.

        Parameters
        ----------
        metric, std
            As for `formatted`.
        label : str, optional
            By default ``tab:`` and the name of the table's file in the report, such as
            ``tab:g_mean-std``. Further parts add ``-2``, ``-3`` and so on.
        split : bool, default=True
            Whether a table too large for a page comes in parts. If not, it shrinks.
        """
        if label is None:
            label = f"tab:{self._metric(metric)}"
            if std:
                label += "-seeds" if std == "seeds" else "-std"
        return to_latex(self.formatted(metric, std), label, split)

    def to_markdown(self, metric: str | None = None, std: bool | str = False) -> str:
        """Write `formatted` as Markdown, with the best in bold."""
        return to_markdown(self.formatted(metric, std))

    def _metric(self, metric: str | None) -> str:
        """The metric that was asked for, checked; or else the run's."""
        metric = self.record.settings.metric if metric is None else metric
        return str(checked_choice("metric", metric, self.metrics))

    def _control(self, control: str | None) -> str:
        control = self.record.settings.control if control is None else control
        return str(checked_choice("control", control, self.record.methods))

    def _rope(self, rope: float | None) -> float:
        rope = self.record.settings.rope if rope is None else rope
        return checked_number("rope", rope, 0)

    def _sign(self, metric: str | None) -> int:
        return self.metrics[self._metric(metric)].sign

    def _complete(self, metric: str | None) -> pd.DataFrame:
        """The part of `table` that can be compared: no NaN, the same sets for all."""
        # Every fit that did not fail has a G-means, whatever other scores it lacks.
        some_method_ran = self.table("g_mean").notna().any(axis=1)
        table = self.table(metric)[some_method_ran]
        if table.empty:  # Without rows, `dropna` would keep every method.
            return table.iloc[:, :0]
        return table.dropna(axis="columns")

    def _fits_of(self, dataset: str, method: str) -> list[FitRecord]:
        """A method's fits on a data set. It is an error if any of them failed."""
        checked_choice("dataset", dataset, self.record.datasets)
        checked_choice("method", method, self.record.methods)
        fits = self.record.fits_by_pair[dataset, method]
        for fit in fits:
            if fit.error:
                raise ValueError(f"{method} failed on {dataset}: {fit.error}")
        return fits
