"""A paper: a new mutation operator against the default and the usual baselines.

    python examples/new_operator.py [DATA ...]

Then open results/report.html; the tables and figures are in the folders beside it.
"""

import sys

from umccm import Operators, UMCCMSampler, compare, datasets


def shuffle_a_stretch(selector, rate, rng):
    """Shuffle one stretch of the selector's bits."""
    length = max(2, round(2 * rate * len(selector)))
    start = rng.integers(max(1, len(selector) - length))
    rng.shuffle(selector[start : start + length])
    return selector


names = sys.argv[1:] or ["german", "vehicle", "satimage", "nursery"]
data = {name: getattr(datasets, f"load_{name}")() for name in names}
methods = {
    "Stretch mutation": UMCCMSampler(operators=Operators(mutation=shuffle_a_stretch)),
    "UMCCM": "umccm-sampler",
    "Random": "rus",
    "SMOTE": "smote",
    "No resampling": "none",
}
result = compare(data, methods, learner="5nn", out="results")
print(result.to_markdown("g_mean"))
print(*result.answer(), sep="\n")
