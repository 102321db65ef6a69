"""What an evaluation found, as tables and in words."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from umccm.core.output import for_terminal
from umccm.decisions.drift import SCORES, percent
from umccm.parsing.names import shown
from umccm.reporting.intervals import Outcomes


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
        sentences = [
            f"{'The scores' if name == SCORES else f'Column {shown(name)}'} {finding}"
            for name, finding in alarms["finding"].items()
        ]
        sentences.sort(key=lambda text: text.startswith("The"))  # Causes come first.
        return [text if text.endswith("?") else f"{text}." for text in sentences]

    @property
    def headline(self) -> str:
        """Whether the data has changed, in a line."""
        if self.drift.empty:
            return f"The model on {self.n_rows:,} rows"
        alarms = self.drift.index[self.drift["alarm"]]
        n_columns = int((alarms != SCORES).sum())
        columns = "One column has" if n_columns == 1 else f"{n_columns:,} columns have"
        if not len(alarms):
            return f"No change since training was found in {self.n_rows:,} rows"
        return f"{columns if n_columns else 'The scores have'} changed since training"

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
        sentences = {
            "recall": f"It finds {{}} of the rows ({n_own:,} in all) that are",
            "precision": "Of the rows that it flags, {} are",
        }
        for rate, sentence in sentences.items():
            value, low, high = self.scores.loc[f"{rate}_{self.label}"]
            within = "" if np.isnan(low) else f" ({percent(low)} to {percent(high)})"
            if not np.isnan(value):
                lines.append(f"{sentence.format(percent(value) + within)} {label}.")
        return lines

    def __repr__(self) -> str:
        lines = [f"{self.headline}.", *self.findings, *self.performance, *self.notes]
        return "\n".join(map(for_terminal, lines))
