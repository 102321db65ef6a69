"""The tables of an evaluation, for its page and for the terminal."""

from typing import Any

import numpy as np
import pandas as pd

from umccm.parsing.names import shown
from umccm.reporting.intervals import CLASS_RATES, OVERALL
from umccm.reporting.measurements import Measurements
from umccm.reporting.tables import Cell, FormattedTable, from_columns
from umccm.reporting.wording import in_percent, percent, shorten

MAX_SUBGROUPS = 50  # Only this many subgroups are shown, those with the most rows.
MAX_DRIFT_TABLE_ROWS = 50  # The table is longer only if more columns have an alarm.
MAX_NAME_LENGTH = 32  # A longer name is shortened, as the tables are wide already.

_OVERALL_TITLES = ["G-means", "ROC AUC", "Average precision", "Brier score"]
_RATE_TITLES = ["Recall", "FP-rate", "Precision"]


def promise_table(result: Measurements) -> dict[str, FormattedTable]:
    """Set the verdict's scores beside their promises, in plain words."""
    if result.scores is None or result.outcomes is None:
        return {}
    label = shorten(shown(str(result.label)), MAX_NAME_LENGTH)
    titles = {
        f"recall_{result.label}": f"{label} rows that it finds",
        f"precision_{result.label}": "Flags that are right",
        f"fp_rate_{result.label}": "Other rows that it flags by mistake",
        "roc_auc": f"How often it ranks {label} above another row",
    }
    for other in result.outcomes.classes:
        if f"recall_{other}" in result.worse:
            name = shorten(shown(str(other)), MAX_NAME_LENGTH)
            titles[f"recall_{other}"] = f"{name} rows that it finds"
    names = [name for name in titles if not np.isnan(result.promised(name))]
    if not names:
        return {}
    worse_scores = _clearly_worse(result)
    now = []
    for name in names:
        figure = _percent_or_none(result.scores["value"][name])
        # A "best" cell is set in bold, which here makes an alarm stand out.
        now.append(Cell(figure, best=name in worse_scores))
    columns: dict[str, Any] = {
        "": [titles[name] for name in names],
        "Promised": [percent(result.promised(name)) for name in names],
        "Now": now,
    }
    n_positives = result.outcomes.is_positive.sum()
    caption = (
        f"On {len(result.outcomes.labels):,} rows, {n_positives:,} of them {label}"
    )
    if result.worse:
        caption += ". In bold: clearly worse"
    return {"promise": from_columns(caption, columns)}


def _clearly_worse(result: Measurements) -> list[str]:
    """Return the scores that failed a check, and precision if it fell with them."""
    if not result.worse or result.scores is None or result.expected is None:
        return []
    precision = f"precision_{result.label}"
    has_fallen = result.scores["high"][precision] < result.expected["low"][precision]
    return [*result.worse, precision] if has_fallen else result.worse


def _percent_or_none(share: float) -> str:
    return "n/a" if np.isnan(share) else percent(share)


def subgroup_table(result: Measurements) -> dict[str, FormattedTable]:
    """Lay out `by_group`, or its largest values."""
    table = result.by_group
    if table is None:
        return {}
    caption = "With 95% intervals"
    if len(table) > MAX_SUBGROUPS:
        caption += f"; {len(table) - MAX_SUBGROUPS:,} smaller values are not shown"
        rank = table["rows"].rank(method="first", ascending=False)
        table = table[rank <= MAX_SUBGROUPS]

    rates, counts = {"flag_rate": "Flagged"}, {"rows": "Rows"}
    if result.scores is not None:
        rates = {"recall": "Found (recall)", "precision": "Right (precision)"} | rates
        counts["positives"] = shown(str(result.label))
    columns = [[_value_name(value) for value in table.index]]
    for rate in rates:
        figures = table[[rate, f"{rate}_low", f"{rate}_high"]].to_numpy()
        columns.append([in_percent(*row) or "n/a" for row in figures])
    columns += [[f"{count:,}" for count in table[name]] for name in counts]

    # The header is a list, not a dict's keys, as a user's name may equal one of ours.
    title = "Value" if table.index.name is None else str(table.index.name)
    titles = [title, *rates.values(), *counts.values()]
    header = [shorten(each, MAX_NAME_LENGTH) for each in titles]
    rows = [list(map(Cell, row)) for row in zip(*columns, strict=True)]
    return {"subgroups": FormattedTable(caption, header, rows)}


def _value_name(value: Any) -> str:
    is_missing = pd.isna(value) is True
    return "(missing)" if is_missing else shorten(str(value), MAX_NAME_LENGTH)


def score_tables(result: Measurements) -> dict[str, FormattedTable]:
    """Lay out the overall scores, and each class's rates."""
    if result.scores is None or result.outcomes is None:
        return {}
    texts = [_with_interval(*row) for row in result.scores.to_numpy()]
    classes = result.outcomes.classes
    n_overall = len(OVERALL)
    counts = np.bincount(result.outcomes.labels, minlength=len(classes))
    rates = np.reshape(texts[n_overall:], (len(CLASS_RATES), len(classes)))
    by_class: dict[str, Any] = {
        "Class": [shorten(str(label)) for label in classes],
        "Rows": [f"{count:,}" for count in counts],
        **dict(zip(_RATE_TITLES, rates, strict=True)),
    }
    overall: dict[str, Any] = {"Score": _OVERALL_TITLES, "Value": texts[:n_overall]}
    if result.expected is not None:
        promised = [_with_interval(*row) for row in result.expected.to_numpy()]
        overall["Promised"] = promised[:n_overall]
        by_class["Promised recall"] = promised[n_overall : n_overall + len(classes)]
    return {
        "scores": from_columns("Overall", overall),
        "classes": from_columns("Each class against the rest", by_class),
    }


def _with_interval(value: float, low: float, high: float) -> str:
    if np.isnan(value):
        return "n/a"
    digits = 4 if 0 < value < 0.01 else 3  # A small value still shows two figures.
    within = "" if np.isnan(low) else f" ({low:.{digits}f} to {high:.{digits}f})"
    return f"{value:.{digits}f}{within}"


def cuts_table(cuts: pd.DataFrame, label: str) -> FormattedTable:
    """Lay out the rates at other cuts."""
    columns = {"Cut": [f"{cut:.4g}" for cut in cuts["cut"]]}
    for name in ("flag_rate", "recall", "precision"):
        figures = cuts[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        columns[name.replace("_", " ").capitalize()] = [
            _with_interval(*row) for row in figures
        ]
    caption = f"Flagging the rows whose probability of {label} reaches the cut"
    return from_columns(caption, columns)


def drift_table(drift: pd.DataFrame) -> FormattedTable:
    """Lay out the columns with an alarm, and the next largest changes."""
    n_shown = max(MAX_DRIFT_TABLE_ROWS, drift["alarm"].sum())
    caption = "The largest changes first"
    if len(drift) > n_shown:
        caption += f"; {len(drift) - n_shown:,} more have no alarm"
    top = drift.sort_values(["alarm", "psi"], ascending=False)[:n_shown]
    columns: dict[str, Any] = {
        "Column": [shorten(name, MAX_NAME_LENGTH) for name in top.index],
        # A "best" cell is set in bold, which here makes an alarm stand out.
        "Alarm": [Cell("yes" if alarm else "no", alarm) for alarm in top["alarm"]],
        "PSI": [f"{index:.3f}" for index in top["psi"]],
    }
    for name in ("missing", "missing_in_training", "unseen", "out_of_range"):
        texts = ["" if np.isnan(share) else percent(share) for share in top[name]]
        columns[name.replace("_", " ").capitalize()] = texts
    return from_columns(caption, columns)
