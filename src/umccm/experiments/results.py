"""The result of a comparison, and the questions that it answers."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from umccm.core.checks import checked_choice, checked_number
from umccm.experiments import sentences, statistics, store, tables
from umccm.experiments.names import METRICS, Metric
from umccm.experiments.scores import LEADING, TRAILING, checked_scores, score_fold
from umccm.experiments.scoring import HISTORY, FoldResult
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

    def __init__(self, run: dict[str, Any], by_key: dict[str, FoldResult]) -> None:
        self.run, self._by_key = run, by_key
        own = {
            name: Metric(name, score["sign"]) for name, score in run["scores"].items()
        }
        self.metrics = METRICS | own
        self._fits: dict[tuple[str, str], list[dict[str, Any]]] = {}
        rows = []
        for fit in run["results"]:
            self._fits.setdefault((fit["dataset"], fit["method"]), []).append(fit)
            learner = run["methods"][fit["method"]]["learner"]
            positive = run["datasets"][fit["dataset"]]["positive"]
            scores = score_fold(by_key[fit["key"]], positive) | fit.get("scores", {})
            rows.append({**fit, "learner": learner, **scores})
        columns = [*LEADING, *self.metrics, *TRAILING]
        self.scores = pd.DataFrame(rows).reindex(columns=columns)
        folds = self.scores.groupby(["dataset", "method"])[[*self.metrics]]
        means = folds.mean().where(folds.count().eq(folds.size(), axis=0)).unstack()
        order = {"index": [*run["datasets"]], "columns": [*run["methods"]]}
        self._means = {name: means[name].reindex(**order) for name in self.metrics}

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
        run: dict[str, Any]
        run = self.run | {"metric": self._metric(metric), "rope": self._rope(rope)}
        for part, wanted in [("methods", methods), ("datasets", datasets)]:
            if wanted is not None:
                names = [wanted] if isinstance(wanted, str) else [*wanted]
                known = run[part]
                run[part] = {checked_choice(part, n, known): known[n] for n in names}
                if not names:
                    raise ValueError(f"{part} is empty; name at least one")
        if control is not None:
            run["control"] = checked_choice("control", control, run["methods"])
        elif run["control"] not in run["methods"]:
            run["control"] = next(iter(run["methods"]))
        pairs = [(d, m) for d in run["datasets"] for m in run["methods"]]
        run["results"] = [fit for pair in pairs for fit in self._fits[pair]]
        return type(self)(run, self._by_key)

    def with_scores(self, scores: Mapping[str, Any]) -> Self:
        """Add scores of your own, `{name: function or Score}`, without a refit."""
        if not (own := checked_scores(scores)):
            return self
        about: dict[str, dict[str, Any]] = {}
        fits = [{**f, "scores": {**f.get("scores", {})}} for f in self.run["results"]]
        labels = {
            name: (data["classes"], data["positive"])
            for name, data in self.run["datasets"].items()
        }
        for name, score in own.items():
            about[name] = {"sign": 1, "error": ""}
            for fit in (fit for fit in fits if not fit["error"]):
                fold, of_set = self._by_key[fit["key"]], labels[fit["dataset"]]
                try:
                    fit["scores"][name] = score(fold, *of_set)
                except Exception as error:  # The user's code must not lose the fits.
                    fit["scores"][name], about[name]["error"] = np.nan, repr(error)
            for of_set in labels.values():
                with suppress(Exception):  # It may not suit every data set.
                    about[name]["sign"] = score.sign(*of_set)
                    break
        run = self.run | {"scores": self.run["scores"] | about, "results": fits}
        return type(self)(run, self._by_key)

    @property
    def failures(self) -> pd.DataFrame:
        """Each data set and method that failed, on how many folds, and why."""
        failed = self.scores[self.scores["error"] != ""]
        errors = failed.groupby(["dataset", "method"], sort=False)["error"]
        return errors.agg(folds="size", error="first").reset_index()

    @property
    def notes(self) -> list[str]:
        """Where the folds differ from those asked for, and what failed or stalled."""
        sets, scores = self.run["datasets"], self.scores
        notes = [f"{name}: {note}" for name in sets for note in sets[name]["notes"]]
        for method, fits in scores[scores["error"] != ""].groupby("method"):
            firsts = fits.groupby("dataset")["error"].transform("first")
            for error, some in fits.groupby(firsts):
                where = sentences.where(some, self.run)
                notes.append(f"{method} failed on {where}, and is not ranked: {error}")
        histories = [self._by_key[fit["key"]].history for fit in self.run["results"]]
        stalled = [bool(steps) and steps[-1]["generation"] <= 1 for steps in histories]
        notes += [
            f"{method} stopped in its first generation on "
            f"{sentences.where(fits, self.run)}, so its search had little effect there"
            for method, fits in scores[stalled].groupby("method")
        ]
        return notes + [
            f"the score {name} failed, and is empty where it did: {score['error']}"
            for name, score in self.run["scores"].items()
            if score["error"]
        ]

    def table(self, metric: str | None = None) -> pd.DataFrame:
        """Mean over the folds, with a row a data set and a column a method."""
        return self._means[self._metric(metric)].copy()

    def std(self, metric: str | None = None, over: str = "folds") -> pd.DataFrame:
        """The sample standard deviations that go with `table`.

        With `over="folds"` they are of all the fits; with `"seeds"`, of each seed's
        mean over the folds, which shows how much is owed to the method's own luck.
        """
        by_seed = checked_choice("over", over, ("folds", "seeds")) == "seeds"
        keys = ["dataset", "method", "seed", *([] if by_seed else ["fold"])]
        values = self.scores.groupby(keys)[self._metric(metric)].mean()
        spread, means = values.groupby(keys[:2]).std().unstack(), self.table(metric)
        return spread.reindex_like(means).where(means.notna())

    def ranks(self, metric: str | None = None) -> pd.DataFrame:
        """Each method's rank on each data set; the best is 1."""
        return statistics.ranks(self._sign(metric) * self._complete(metric))

    def summary(self, metric: str | None = None) -> pd.DataFrame:
        """Each score's mean over the data sets, and `mean_rank` by `metric`."""
        means = {name: self._complete(name).mean() for name in self.metrics}
        summary = pd.DataFrame({**means, "mean_rank": self.ranks(metric).mean()})
        return summary.reindex([*self.run["methods"]]).rename_axis("method")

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
        control = self._control(control)
        table, overlap = self._complete(metric), None
        if len(table) == 1:
            overlap = self.run["datasets"][table.index[0]]["test_to_train"]
            folds = self.scores[self.scores["dataset"] == table.index[0]]
            # More seeds make a fold's score surer, but are not more folds.
            means = folds.groupby(["fold", "method"])[self._metric(metric)].mean()
            table = means.unstack()[table.columns]
        tests = statistics.against_control(self._sign(metric) * table, control, overlap)
        return tests.assign(difference=self._sign(metric) * tests["difference"])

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
        table, rope = self._sign(metric) * self._complete(metric), self._rope(rope)
        leads = statistics.leads_of(table, self._control(control))
        rivals = leads.columns[: None if len(table) > 1 else 0]
        rows = [statistics.bayesian_signed_rank(leads[name], rope) for name in rivals]
        return pd.DataFrame(rows, rivals, ["better", "equivalent", "worse"])

    def answer(self) -> list[str]:
        """Say in a few sentences which method is best, and how sure that is."""
        table, metric = self._complete(None), self.metrics[self.run["metric"]]
        if table.empty:
            return [f"No method has a {metric.title} on every data set."]
        text, control = [sentences.best(table, metric)], self.run["control"]
        text += sentences.ranks_differ(self.friedman()[1], self.iman_davenport()[1])
        if control not in table:
            return [*text, f"{control} is not tested: it lacks a score on some folds."]
        tests = self.significance()
        return text + sentences.against_control(tests, control, len(table))

    def predictions(self, dataset: str, method: str) -> pd.DataFrame:
        """What the method said of each test row.

        Returns
        -------
        DataFrame
            `fold`, `seed`, `row` (its position in the data), `true`, `predicted`; then
            `probability_<label>` for each class, or `decision_<label>` if the method
            has only a decision function.
        """
        folds, frames = self._numbered(dataset, method), []
        classes = np.array(self.run["datasets"][dataset]["classes"])
        for columns, fold in folds:
            for name, values in fold.arrays.items():
                if values.ndim == 2:
                    titles = [f"{name}_{label}" for label in classes]
                    columns.update(zip(titles, values.T, strict=True))
                else:
                    columns[name] = values if name == "row" else classes[values]
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def kept(self, dataset: str, method: str) -> pd.DataFrame:
        """What a sampler kept: `fold`, `seed` and `row`, a position in the data.

        Rows that it made up are not listed. It is empty for a classifier, unless that
        has `sample_indices_`.
        """
        frames = [
            pd.DataFrame(
                {**place, "row": np.zeros(0, int) if f.kept is None else f.kept}
            )
            for place, f in self._numbered(dataset, method)
        ]
        return pd.concat(frames, ignore_index=True)

    def history(self, dataset: str, method: str) -> pd.DataFrame:
        """A search's `history_` on each `fold` and `seed`, with a row a generation.

        It is empty for other methods. For an ensemble it is the first member's.
        """
        folds = self._numbered(dataset, method)
        rows = [place | step for place, fold in folds for step in fold.history]
        history = pd.DataFrame(rows, columns=["fold", "seed", *HISTORY])
        return history.astype({"generation": int})

    def formatted(
        self, metric: str | None = None, std: bool | str = False
    ) -> FormattedTable:
        """The cells of `to_latex`: `table`, with means and mean ranks below it.

        `std=True` or `"seeds"` adds ± the standard deviation, as `std` gives it.
        """
        name, over = self._metric(metric), "folds" if std is True else str(std)
        caption = f"{self.metrics[name].title}, mean over the folds"
        caption += f" ± standard deviation over the {over}" if std else ""
        spread = self.std(name, over) if std else None
        cells = tables.by_dataset(self.table(name), self.metrics[name], caption, spread)
        tables.mark_failures(cells, self.failures)
        if len(cells.rows) > 1:
            means = self._complete(name).mean(), self.ranks(name).mean()
            tables.add_totals(cells, *means, self.metrics[name])
        return cells

    def formatted_summary(
        self, caption: str = "Means over the data sets"
    ) -> FormattedTable:
        """The cells of `summary`'s main scores, and of the one that ranks go by."""
        name = self.run["metric"]
        return tables.format_summary(
            self.summary(), {name: self.metrics[name]}, caption
        )

    def to_latex(self, metric: str | None = None, std: bool | str = False) -> str:
        """Typeset `formatted` for LaTeX with `booktabs` and `graphicx`."""
        return to_latex(self.formatted(metric, std))

    def to_markdown(self, metric: str | None = None, std: bool | str = False) -> str:
        """Write `formatted` as Markdown, with the best in bold."""
        return to_markdown(self.formatted(metric, std))

    def _metric(self, metric: str | None) -> str:
        metric = self.run["metric"] if metric is None else metric
        return str(checked_choice("metric", metric, self.metrics))

    def _control(self, control: str | None) -> str:
        control = self.run["control"] if control is None else control
        return str(checked_choice("control", control, self.run["methods"]))

    def _rope(self, rope: float | None) -> float:
        return checked_number("rope", self.run["rope"] if rope is None else rope, 0)

    def _sign(self, metric: str | None) -> int:
        return self.metrics[self._metric(metric)].sign

    def _complete(self, metric: str | None) -> pd.DataFrame:
        """The part of `table` that can be compared: no NaN, the same sets for all."""
        ran = self.table("g_mean").notna().any(axis=1)
        return self.table(metric)[ran].dropna(axis=1, how="any" if ran.any() else "all")

    def outcomes(self, dataset: str, method: str) -> list[FoldResult]:
        """Each fit's measurements, arrays and history, as they are saved."""
        checked_choice("dataset", dataset, self.run["datasets"])
        checked_choice("method", method, self.run["methods"])
        folds = [self._by_key[fit["key"]] for fit in self._fits[dataset, method]]
        if errors := [fold.error for fold in folds if fold.error]:
            raise ValueError(f"{method} failed on {dataset}: {errors[0]}")
        return folds

    def _numbered(
        self, dataset: str, method: str
    ) -> list[tuple[dict[str, Any], FoldResult]]:
        pairs = zip(
            self.outcomes(dataset, method), self._fits[dataset, method], strict=True
        )
        return [({k: fit[k] for k in ("fold", "seed")}, fold) for fold, fit in pairs]
