"""Whether a model still does what training promised.

The scores that can raise an alarm do not move with the classes' shares. Precision does,
so the FP-rate stands in for it. A precision that falls short can still cast doubt.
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
PRECISION_SLACK = 0.2  # as a share; the FP-rate's slack costs a low precision this much
SCORE_SLACK = 0.02  # of ROC AUC, and of G-means
# More false flags count only if precision is this share or more below its promise.
MIN_PRECISION_LOSS = 0.1

NOISE_IF_UNKNOWN = 0.05  # A promise without an interval is given this margin of error.
# Without an alarm, the promise counts as kept only if at least `MIN_ROWS` rows are not
# of the commonest class, and no score is in doubt.
MIN_ROWS = 10
MAX_SLACKS = 3  # A shortfall of more slacks is in doubt, however wide its interval.

Status = Literal["kept", "worse", "unclear", "unchecked"]


class Verdict(NamedTuple):
    """What the comparison of the scores with the promised ones comes to."""

    status: Status = "unchecked"
    worse: tuple[str, ...] = ()  # the names of the scores that are clearly worse
    doubtful: tuple[str, ...] = ()  # those that seem worse, but not beyond doubt
    short: tuple[str, ...] = ()  # all that fall short by more than their slack


class _Check(NamedTuple):
    """One score against its promise. The margins are for 95%, towards each other."""

    name: str
    shortfall: float  # above zero if the score is worse
    slack: float
    margin_now: float
    margin_of_promise: float

    def is_worse(self, z: float) -> bool:
        """Whether the shortfall exceeds the slack by `z` standard errors."""
        # Newcombe's method gives the margin of a difference.
        error = np.hypot(self.margin_now, self.margin_of_promise) / Z_95
        return bool(self.shortfall > self.slack + z * error)

    @property
    def is_in_doubt(self) -> bool:
        """Whether the promise is far off, or outside the score's interval."""
        is_far = self.shortfall > MAX_SLACKS * self.slack
        return is_far or self.shortfall > self.margin_now


def judge(scores: pd.DataFrame, expected: pd.DataFrame, outcomes: Outcomes) -> Verdict:
    """Compare the scores with the expected ones; both are laid out alike."""
    label = outcomes.classes[outcomes.k]
    checks = [
        _check(name, slack, scores, expected)
        for name, slack in _slacks(expected["value"], outcomes).items()
    ]
    checks = [each for each in checks if not np.isnan(each.shortfall)]
    if not checks:
        return Verdict()
    # Bonferroni's rule: the more checks there are, the more noise each allows for.
    z = norm.isf(FALSE_ALARM_RATE / len(checks))

    name = f"precision_{label}"
    promised_precision = expected["value"][name]
    precision = _check(name, PRECISION_SLACK * promised_precision, scores, expected)
    false_flags_do_harm = precision.shortfall > MIN_PRECISION_LOSS * promised_precision
    if not false_flags_do_harm:
        checks = [each for each in checks if each.name != f"fp_rate_{label}"]
    worse = tuple(each.name for each in checks if each.is_worse(z))
    if worse:
        return Verdict("worse", worse)

    # Among many classes, some small one is always far off by chance.
    other_recalls = {f"recall_{other}" for other in outcomes.classes if other != label}
    short = [
        each
        for each in (*checks, precision)
        if each.shortfall > each.slack and each.name not in other_recalls
    ]
    doubtful = tuple(each.name for each in short if each.is_in_doubt)
    n_outside_commonest = len(outcomes.labels) - np.bincount(outcomes.labels).max()
    has_intervals = scores["low"].notna().any()  # A single group gives none.
    is_clear = n_outside_commonest >= MIN_ROWS and has_intervals and not doubtful
    return Verdict(
        "kept" if is_clear else "unclear",
        doubtful=doubtful,
        short=tuple(each.name for each in short),
    )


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


def _check(
    name: str, slack: float, scores: pd.DataFrame, expected: pd.DataFrame
) -> _Check:
    """Compare a score with its promise. Each has a `value`, a `low` and a `high`."""
    now, promised = scores.loc[name], expected.loc[name]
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
    return _Check(name, shortfall, slack, margin_now, margin_of_promise)
