"""What an evaluation found, as tables and in words."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from umccm.core.output import for_terminal
from umccm.parsing.names import shown
from umccm.reporting.intervals import Outcomes
from umccm.reporting.wording import percent

SCORES = "(scores)"  # the name of the last row in the table of drift


@dataclass(repr=False, eq=False)
class Evaluation:
    """The result of :func:`umccm.evaluate`. Printing it gives the findings in words.

    Attributes
    ----------
    scores : DataFrame or None
        The `value`, `low` and `high` of ``g_mean``; of ``roc_auc``,
        ``average_precision`` and ``brier`` for `label` against the rest; and of each
        class's ``recall_<class>``, ``fp_rate_<class>`` and ``precision_<class>``.
        Intervals are for 95%. None without labels.
    drift : DataFrame
        A row for each watched column, then ``"(scores)"``: the population stability
        index `psi`; the shares `missing`, `missing_in_training`, `unseen` and
        `out_of_range`; whether there is an `alarm`; and its `finding`.
    findings : list of str
        A sentence for each alarm, the largest change first.
    cuts : DataFrame or None
        As the model's ``operating_points()``, but counted on these rows.
    importances : Series or None
        The ROC AUC that is lost when a column is shuffled.
    label
        The class that is flagged: the model's ``label_``.
    flag_rate : float
        The share of the rows that the model gives that class.
    notes : list of str
        What was not checked, and why.
    """

    label: Any
    cut: float
    n_rows: int
    flag_rate: float
    drift: pd.DataFrame
    notes: list[str]
    scores: pd.DataFrame | None = None
    cuts: pd.DataFrame | None = None
    importances: pd.Series | None = None
    outcomes: Outcomes | None = None
    resampled: list[str] = field(default_factory=list)  # the units of the intervals

    @property
    def findings(self) -> list[str]:
        alarms = self.drift[self.drift["alarm"]].sort_values("psi", ascending=False)
        # The scores come last, as the columns are the causes.
        of_columns, of_scores = [], []
        for name, finding in alarms["finding"].items():
            stop = "" if finding.endswith("?") else "."
            if name == SCORES:
                of_scores.append(f"The scores {finding}{stop}")
            else:
                of_columns.append(f"Column {shown(name)} {finding}{stop}")
        return of_columns + of_scores

    @property
    def headline(self) -> str:
        """Whether the data has changed, in a line."""
        if self.drift.empty:
            return f"The model on {self.n_rows:,} rows"
        alarms = self.drift.index[self.drift["alarm"]]
        if alarms.empty:
            return f"No change since training was found in {self.n_rows:,} rows"
        n_columns = int((alarms != SCORES).sum())
        if n_columns == 0:
            return "The scores have changed since training"
        if n_columns == 1:
            return "One column has changed since training"
        return f"{n_columns:,} columns have changed since training"

    @property
    def performance(self) -> list[str]:
        """How many rows are flagged and, with labels, how many of them rightly."""
        label = shown(str(self.label))
        cut = "" if np.isnan(self.cut) else f", from a probability of {self.cut:.3g}"
        lines = [
            f"The model flags {percent(self.flag_rate)} of the {self.n_rows:,} rows as "
            f"{label}{cut}."
        ]
        if self.scores is None or self.outcomes is None:
            return [*lines, "There are no labels, so it is not known how many rightly."]
        n_own = int(self.outcomes.is_positive.sum())
        recall = _in_percent(*self.scores.loc[f"recall_{self.label}"])
        precision = _in_percent(*self.scores.loc[f"precision_{self.label}"])
        if recall:
            lines.append(
                f"It finds {recall} of the rows ({n_own:,} in all) that are {label}."
            )
        if precision:
            lines.append(f"Of the rows that it flags, {precision} are {label}.")
        return lines

    def __repr__(self) -> str:
        lines = [f"{self.headline}.", *self.findings, *self.performance, *self.notes]
        return "\n".join(map(for_terminal, lines))


def _in_percent(value: float, low: float, high: float) -> str:
    """Write a rate, with its interval if it has one; "" if the rate is unknown."""
    if np.isnan(value):
        return ""
    interval = "" if np.isnan(low) else f" ({percent(low)} to {percent(high)})"
    return percent(value) + interval
