"""Whether a model still does what training promised.

The scores that are checked do not move with the classes' shares. Precision does, so the
FP-rate is checked in its place.
"""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm

from umccm.decisions.uncertainty import Z_95
from umccm.reporting.intervals import Outcomes

# Even without slack, all the checks together give a false alarm at most this often.
FALSE_ALARM_RATE = 0.03

# The slack: a shortfall within it is no alarm, however many rows show it. It is too
# small to act on, and held-out scores only approximate the model's own.
RECALL_SLACK = 0.05  # as a share of the promised recall
FP_RATE_SLACK = 0.25  # as a share of the promised FP-rate
MIN_RECALL_SLACK = 0.01  # however little recall was promised
SCORE_SLACK = 0.02  # of ROC AUC, and of G-means
# More false flags count only if precision is this share or more below its promise.
MIN_PRECISION_LOSS = 0.1

NOISE_IF_UNKNOWN = 0.05  # A promise without an interval is given this margin of error.
# Without an alarm, the promise counts as kept only if at least `MIN_ROWS` rows are not
# of the commonest class, and no shortfall exceeds `MAX_SLACKS` times its slack.
MIN_ROWS = 10
MAX_SLACKS = 3

Status = Literal["kept", "worse", "unclear", "unchecked"]


class Verdict(NamedTuple):
    """What the comparison of the scores with the promised ones comes to."""

    status: Status = "unchecked"
    worse: tuple[str, ...] = ()  # the names of the scores that are clearly worse
    doubtful: tuple[str, ...] = ()  # those that are far worse, but perhaps by chance


class _Check(NamedTuple):
    """One score against its promise."""

    name: str
    shortfall: float  # above zero if the score is worse
    slack: float
    noise: float  # the shortfall's 95% margin of error, towards zero


def judge(scores: pd.DataFrame, expected: pd.DataFrame, outcomes: Outcomes) -> Verdict:
    """Compare the scores with the expected ones; both are laid out alike."""
    label = outcomes.classes[outcomes.k]
    slacks = _slacks(expected["value"], outcomes)
    checks = [
        _check(name, slack, scores.loc[name], expected.loc[name])
        for name, slack in slacks.items()
    ]
    checks = [each for each in checks if not np.isnan(each.shortfall)]
    if not checks:
        return Verdict()
    # Bonferroni's rule: the more checks there are, the more noise each allows for.
    widening = norm.isf(FALSE_ALARM_RATE / len(checks)) / Z_95

    precision = f"precision_{label}"
    min_precision = (1 - MIN_PRECISION_LOSS) * expected["value"][precision]
    if not scores["value"][precision] < min_precision:  # False flags have done no harm.
        checks = [each for each in checks if each.name != f"fp_rate_{label}"]

    worse = [c.name for c in checks if c.shortfall > c.slack + widening * c.noise]
    # Among many classes, some small one is always far off by chance.
    other_recalls = {f"recall_{other}" for other in outcomes.classes if other != label}
    far_off = [c.name for c in checks if c.shortfall > MAX_SLACKS * c.slack]
    doubtful = [name for name in far_off if name not in {*worse, *other_recalls}]
    if worse:
        return Verdict("worse", tuple(worse), tuple(doubtful))

    n_outside_commonest = len(outcomes.labels) - np.bincount(outcomes.labels).max()
    has_intervals = scores["low"].notna().any()  # A single group gives none.
    is_clear = n_outside_commonest >= MIN_ROWS and has_intervals and not doubtful
    return Verdict("kept" if is_clear else "unclear", (), tuple(doubtful))


def _slacks(promised: pd.Series, outcomes: Outcomes) -> dict[str, float]:
    """Return the slack of each score that is checked, the flagged class's first."""
    label = outcomes.classes[outcomes.k]
    recall, fp_rate = f"recall_{label}", f"fp_rate_{label}"
    slacks = {
        recall: _recall_slack(promised[recall]),
        fp_rate: FP_RATE_SLACK * promised[fp_rate],
        "roc_auc": SCORE_SLACK,
    }
    # With two classes, those rates say all about the decisions. The other scores are
    # needed with more classes, or if the model's file promises no such recall.
    if len(outcomes.classes) > 2 or np.isnan(promised[recall]):
        for name in (f"recall_{each}" for each in outcomes.classes):
            slacks[name] = _recall_slack(promised[name])
        slacks["g_mean"] = SCORE_SLACK
    return slacks


def _recall_slack(promised: float) -> float:
    return max(MIN_RECALL_SLACK, RECALL_SLACK * promised)


def _check(name: str, slack: float, now: pd.Series, promised: pd.Series) -> _Check:
    """Compare two figures, each with its `value`, `low` and `high`.

    The noise of their difference follows from their intervals, by Newcombe's method.
    """
    if name.startswith("fp_rate_"):  # Here lower is better.
        shortfall = now["value"] - promised["value"]
        margin_now = now["value"] - now["low"]
        margin_of_promise = promised["high"] - promised["value"]
    else:
        shortfall = promised["value"] - now["value"]
        margin_now = now["high"] - now["value"]
        margin_of_promise = promised["value"] - promised["low"]
    if np.isnan(margin_of_promise):
        margin_of_promise = NOISE_IF_UNKNOWN
    return _Check(name, shortfall, slack, np.hypot(margin_now, margin_of_promise))
