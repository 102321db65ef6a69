"""Shares, numbers, names and the changes that drift has found, in words."""

from math import isnan
from typing import assert_never

from umccm.core.output import for_terminal
from umccm.decisions import changes
from umccm.parsing.names import listed, shown

N_NAMED_CATEGORIES = 3
MAX_LABEL_LENGTH = 48


def percent(share: float) -> str:
    """Write a share as a percentage, with a decimal where it is small or nearly all."""
    if 0 < share < 0.001:  # One decimal could show it as none.
        return f"{share:.2%}" if share >= 0.0001 else "under 0.01%"
    if 0.999 < share < 1:
        return "over 99.9%"
    needs_decimal = 0 < share < 0.1 or 0.99 < share < 1
    return f"{share:.1%}" if needs_decimal else f"{share:.0%}"


def in_percent(value: float, low: float, high: float) -> str:
    """Write a rate, with its interval if it has one; "" if the rate is unknown."""
    if isnan(value):
        return ""
    interval = "" if isnan(low) else f" ({percent(low)} to {percent(high)})"
    return percent(value) + interval


def shorten(name: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Make a name fit for a label, by leaving out the middle of a long one."""
    text = for_terminal(name)
    if len(text) <= max_length:
        return text
    n_first = max_length // 2
    n_last = max_length - n_first - 1  # The ellipsis takes one.
    return f"{text[:n_first]}…{text[-n_last:]}"


def finding(found: list[changes.Change]) -> str:
    """Say what has changed, as a sentence without its subject; "" if nothing has."""
    return ", and ".join(map(_predicate, found))


def _predicate(change: changes.Change) -> str:
    match change:
        case changes.MissingShare(now=1):
            return "has gone empty"
        case changes.MissingShare(before, now):
            return f"is missing in {_against_training(before, now)}"
        case changes.OtherUnit(factor):
            size = _multiple(factor)
            return f"is about {size} what it was in training: is it in another unit?"
        case changes.ShareAbove(value, before, now):
            return f"is above {_number(value)} in {_against_training(before, now)}"
        case changes.OtherRange(old_range, new_range, is_span):
            unit = " days from the rows' time" if is_span else ""
            return (
                f"mostly runs from {_range(*new_range)}{unit}, "
                f"against {_range(*old_range)} in training"
            )
        case changes.OutOfRange(now):
            return f"is outside training's range in {percent(now)} of rows"
        case changes.NewCategories(now, names):
            examples = listed([shown(name) for name in names], N_NAMED_CATEGORIES)
            return f"has new categories in {percent(now)} of rows: {examples}"
        case changes.OtherMix(name, before, now):
            subject = "rarer values make up" if name is None else f"{shown(name)} is"
            return f"has another mix: {subject} {_against_training(before, now)}"
        case changes.OtherWords(before, now):
            return (
                f"has other words: those that were common make up {percent(now)} of a "
                f"text, against {percent(before)} in training"
            )
        case changes.NowCommon(name, most_before, now):
            return (
                f"has another mix: {shown(name)} is {percent(now)} of rows, "
                f"against at most {percent(most_before)} in training"
            )
        case changes.InRemainder(dominant, of_others):
            return f"(where it is not {_number(dominant)}) {_predicate(of_others)}"
        case changes.ShareAtCut(before, now):
            return (
                f"have {'risen' if now > before else 'fallen'}: {percent(now)} of the "
                f"rows now reach a score that {percent(before)} reached in training"
            )
        case _:
            assert_never(change)


def _against_training(before: float, now: float) -> str:
    return f"{percent(now)} of rows, against {percent(before)} in training"


def _multiple(factor: float) -> str:
    """Write a factor to two digits: "100 times", or "1/100 of"."""
    rounded = float(f"{max(factor, 1 / factor):.2g}")
    return f"{_number(rounded)} times" if factor > 1 else f"1/{_number(rounded)} of"


def _range(low: float, high: float) -> str:
    return f"{_number(low)} to {_number(high)}"


def _number(value: float) -> str:
    """Write three digits; or all the whole ones, while a float still has them exact."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"
