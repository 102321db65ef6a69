"""What an evaluation measured. Its words, tables and page are all made from this."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from umccm.parsing.names import shown
from umccm.reporting.intervals import Outcomes
from umccm.reporting.verdict import Status, Verdict
from umccm.reporting.wording import in_percent, percent

SCORES = "(scores)"  # the name of the last row in the table of drift


@dataclass(repr=False, eq=False)
class Measurements:
    """The figures of an `Evaluation`, whose docstring describes them."""

    label: Any
    cut: float
    n_rows: int
    flag_rate: float
    drift: pd.DataFrame
    notes: list[str]
    scores: pd.DataFrame | None = None
    expected: pd.DataFrame | None = None
    by_group: pd.DataFrame | None = None
    over_time: pd.DataFrame | None = None
    cuts: pd.DataFrame | None = None
    importances: pd.Series | None = None
    outcomes: Outcomes | None = None
    resampled: list[str] = field(default_factory=list)  # the units of the intervals
    judged: Verdict = field(default_factory=Verdict)
    basis: list[str] = field(default_factory=list)  # sentences on what is `expected`

    @property
    def verdict(self) -> Status:
        return self.judged.status

    @property
    def worse(self) -> list[str]:
        return list(self.judged.worse)

    @property
    def alarm(self) -> bool:
        return self.verdict == "worse" or bool(self.drift["alarm"].any())

    def promised(self, score: str) -> float:
        """Return the expected value of a score; NaN if there is none."""
        return np.nan if self.expected is None else float(self.expected["value"][score])

    @property
    def findings(self) -> list[str]:
        alarms = self.drift[self.drift["alarm"]].sort_values("psi", ascending=False)
        # The scores come last, as the columns are the causes.
        column_findings, score_findings = [], []
        for name, finding in alarms["finding"].items():
            stop = "" if finding.endswith("?") else "."
            if name == SCORES:
                score_findings.append(f"The scores {finding}{stop}")
            else:
                column_findings.append(f"Column {shown(name)} {finding}{stop}")
        return column_findings + score_findings

    @property
    def n_changed_columns(self) -> int:
        """How many columns have an alarm."""
        return int(self.drift["alarm"].drop(SCORES, errors="ignore").sum())

    @property
    def drift_headline(self) -> str:
        """Whether the data has changed, in a line."""
        if self.drift.empty:
            return "Whether the data has changed is not known"
        if not self.drift["alarm"].any():
            if self.drift.index.tolist() == [SCORES]:  # No column is watched.
                return "No change since training was found in the scores"
            if self.scores is not None:  # The labels may tell of a change.
                return "No change since training was found in any column"
            return f"No change since training was found in {self.n_rows:,} rows"
        n_columns = self.n_changed_columns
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
        n_positives = int(self.outcomes.is_positive.sum())
        recall = in_percent(*self.scores.loc[f"recall_{self.label}"])
        precision = in_percent(*self.scores.loc[f"precision_{self.label}"])
        if recall:
            lines.append(
                f"It finds {recall} of the rows ({n_positives:,} in all) "
                f"that are {label}."
            )
        if precision:
            lines.append(f"Of the rows that it flags, {precision} are {label}.")
        return lines
