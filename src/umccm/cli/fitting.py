"""Options for the estimators, shared by the commands."""

import argparse
import math
import re
from collections.abc import Iterable
from typing import Any


def add_search_options(parser: argparse.ArgumentParser) -> None:
    """Add --seed and --jobs."""
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="(default: 0)")
    parser.add_argument("--jobs", metavar="N", type=int, help="cores; -1 for all")


def add_costs_option(parser: argparse.ArgumentParser, default: str) -> None:
    """Add --costs, whose default is described by `default`."""
    parser.add_argument(
        "--costs",
        help="the cost of missing each class: balanced, equal, or a list such as "
        f"fraud=20,ok=1 (default: {default})",
    )


def parse_costs(text: str, classes: Iterable[Any]) -> str | dict[Any, float]:
    """Turn --costs into the classifier's parameter. A class not named costs 1.

    >>> parse_costs("Fraud=20", ["fraud", "ok"])
    {'fraud': 20.0, 'ok': 1.0}
    """
    from umccm.datasets.names import find

    if text in ("balanced", "equal"):
        return text
    labels = {str(label): label for label in classes}
    costs = dict.fromkeys(labels.values(), 1.0)
    # A label may itself hold "," or "=", as "<=50K" does.
    pairs = re.findall(r"(.+?)= *(\d*\.?\d+(?:[eE][+-]?\d+)?) *(?:,|$)|.+", text)
    for label, cost in pairs or [("", "")]:
        if not cost or not 0 < float(cost) < math.inf:
            raise ValueError(
                f"cannot read --costs {text!r}; give balanced, equal, or positive "
                f"costs such as {next(iter(labels))}=20"
            )
        costs[labels[find(label.strip(), list(labels), "class")]] = float(cost)
    return costs
