"""The result of an evaluation, and how it shows itself."""

from umccm.core.output import for_terminal
from umccm.reporting import verdict_wording
from umccm.reporting.measurements import Measurements


class Evaluation(Measurements):
    """The result of :func:`umccm.evaluate`. Printing it gives the verdict in words.

    Attributes
    ----------
    alarm : bool
        Whether the model does clearly worse than expected, or anything has drifted.
    verdict : {"kept", "worse", "unclear", "unchecked"}
        What has become of training's promise. It is "unclear" if the rows are too few
        to tell, or if a score seems worse but not clearly so; and "unchecked" without
        labels, or without a promise.
    worse : list of str
        The `scores` that are clearly worse than expected.
    scores : DataFrame or None
        The `value`, `low` and `high` of ``g_mean``; of ``roc_auc``,
        ``average_precision`` and ``brier`` for `label` against the rest; and of each
        class's ``recall_<class>``, ``fp_rate_<class>`` and ``precision_<class>``.
        Intervals are for 95%. None without labels.
    expected : DataFrame or None
        What training leads one to expect of such rows, laid out as `scores`: for their
        known or new values, their time and their classes' shares, and at the model's
        present costs or operating point. NaN where the model does not know.
    by_group : DataFrame or None
        For each value of `by`: its `rows`, how many are `labelled`, its `positives`,
        and the `recall`, `precision` and `flag_rate` of `label`. Each rate has a 95%
        interval, as in `recall_low` and `recall_high`.
    over_time : DataFrame or None
        The same for up to 12 periods, by their median times, if the rows have a time.
    drift : DataFrame
        A row for each watched column, then ``"(scores)"``: the population stability
        index `psi`; the shares `missing`, `missing_in_training`, `unseen` and
        `out_of_range`; whether there is an `alarm`; and its `finding`.
    findings : list of str
        A sentence for each alarm in `drift`, the largest change first.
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

    @property
    def headline(self) -> str:
        """The verdict, with the figures beside their promises, in a line."""
        return ". ".join(verdict_wording.headline_parts(self))

    @property
    def advice(self) -> str:
        """What to do next."""
        return verdict_wording.advice(self)

    def __repr__(self) -> str:
        lines = [f"{self.headline}."]
        if self.scores is not None:  # Without labels, the headline is about drift.
            lines.append(f"{self.drift_headline}.")
        lines += [*self.findings, f"What to do: {self.advice}", "", *self.performance]
        if self.scores is not None:
            lines += self.basis
        return "\n".join(map(for_terminal, lines + self.notes))

    def _repr_html_(self) -> str:
        # Imported late, as matplotlib is slow to import.
        from umccm.reporting.evaluation_page import for_notebook

        return for_notebook(self)
