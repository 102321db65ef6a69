"""Figures in one style, as PDF and PNG. None of them touches pyplot's state."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from math import ceil, sqrt
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import precision_recall_curve, roc_curve

from umccm.reporting.wording import shorten

Line = tuple[Any, ...]  # x and y; then perhaps the bottom and the top of a band
Panels = Mapping[str, Mapping[str, Line]]  # {panel: {name: line}}

# Okabe and Ito's colours, which readers who are colour-blind can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333"]
_DASHES = ["-", "--", ":", "-."]
_MARKERS = "os^Dv*PX<>h"
_MARKER_SPACING = 0.25  # along a line, as a share of the panel's diagonal

# Bands overlap, so the more there are, the fainter each is.
_MAX_BAND_OPACITY = 0.18
_OPACITY_OF_ALL_BANDS = 0.6

_MAX_TITLE_LENGTH = 34  # what fits above a panel
_MAX_PANELS_ACROSS = 5
_N_Y_INTERVALS = 4  # The y axis has at most this many intervals between ticks.
_UNIT_LIMITS = (-0.02, 1.02)  # A line along 0 or 1 is not hidden by the frame.
_UNIT_TICKS = [0, 0.5, 1]

# The layout, in inches.
_PANEL_SIZE = 2.6
_CROWDED_PANEL_SIZE = 4.2  # with more lines than colours
_LABELS_SIZE = 0.4  # added to the panels' width and height, for the axes' labels
_LEFT_MARGIN = 0.75
_BOTTOM_MARGIN = 0.55
_TOP_MARGIN = 0.35
_GAP_ACROSS = 0.75
_GAP_DOWN = 0.85
_LEGEND_BASE_WIDTH = 1.1
_LEGEND_CHARACTER_WIDTH = 0.075
_LEGEND_BASE_HEIGHT = 0.5
_LEGEND_LINE_HEIGHT = 0.2


def figure_style() -> AbstractContextManager[None]:
    """Make and save figures in this block: names are never read as mathematics."""
    settings: Any = {
        "text.parse_math": False,
        "text.usetex": False,
        "font.size": 9,
        "date.converter": "concise",
        "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titley": 1.0,
    }
    return mpl.rc_context(settings)


def line_panels(
    panels: Panels, x_label: str, y_label: str, points: bool = False, unit: bool = False
) -> Figure | None:
    """Draw a grid of line plots with one legend.

    `points` marks each point, and `unit` gives all axes 0 to 1.
    The margins are set by hand, as a layout engine would double the time.
    """
    panels = {title: lines for title, lines in panels.items() if lines}
    if not panels:
        return None
    names = list(dict.fromkeys(name for lines in panels.values() for name in lines))
    styles = _styles(names, points)
    figure, grid = _grid(len(panels), names)
    for number, (title, lines) in enumerate(panels.items()):
        axes = figure.add_subplot(grid[number])
        _draw_lines(axes, lines, styles)
        axes.set_title(shorten(title, _MAX_TITLE_LENGTH), fontsize=10)
        axes.yaxis.set_major_locator(MaxNLocator(_N_Y_INTERVALS))
        if unit:
            axes.set(xlim=_UNIT_LIMITS, ylim=_UNIT_LIMITS)
            axes.set(xticks=_UNIT_TICKS, yticks=_UNIT_TICKS)
        is_at_bottom = number + grid.ncols >= len(panels)
        is_at_left = number % grid.ncols == 0
        axes.set_xlabel(x_label if is_at_bottom else "")
        axes.set_ylabel(y_label if is_at_left else "")
    _add_legend(figure, styles)
    return figure


def _draw_lines(axes: Axes, lines: Mapping[str, Line], styles: dict[str, Any]) -> None:
    opacity = min(_MAX_BAND_OPACITY, _OPACITY_OF_ALL_BANDS / len(lines))
    for name, (x, y, *band) in lines.items():
        axes.plot(x, y, **styles[name])
        if band:
            bottom, top = band
            colour = styles[name]["c"]
            axes.fill_between(x, bottom, top, color=colour, alpha=opacity, lw=0)


def _add_legend(figure: Figure, styles: dict[str, Any]) -> None:
    """Name every line once, whichever panels have it."""
    # Spaced as on the long lines, the markers would miss the legend's short ones.
    handles = [
        Line2D([], [], **style | {"markevery": None}) for style in styles.values()
    ]
    labels = [shorten(name) for name in styles]
    figure.legend(
        handles,
        labels,
        loc="upper right",
        frameon=False,
        borderaxespad=1.5,
        handlelength=3,
    )


def _styles(names: list[str], points: bool) -> dict[str, Any]:
    """Tell lines apart by colour; if those run out, by dashes and markers as well."""
    styles = {}
    crowded = len(names) > len(COLOURS)
    for i, name in enumerate(names):
        turn, colour = divmod(i, len(COLOURS))
        style = {"c": COLOURS[colour], "ls": _DASHES[turn % len(_DASHES)], "lw": 1.2}
        if points or crowded:
            style |= {"marker": _MARKERS[i % len(_MARKERS)], "ms": 4}
        if crowded and not points:  # Staggered, so that none hides another.
            style["markevery"] = (_MARKER_SPACING * i / len(names), _MARKER_SPACING)
        styles[name] = style
    return styles


def _grid(n_panels: int, legend: list[str]) -> tuple[Figure, Any]:
    """Return a figure, and a nearly square grid in it that leaves room for a legend."""
    n_across = min(max(2, ceil(sqrt(n_panels))), n_panels, _MAX_PANELS_ACROSS)
    n_down = ceil(n_panels / n_across)
    panel_size = _CROWDED_PANEL_SIZE if len(legend) > len(COLOURS) else _PANEL_SIZE
    longest_name = max(len(shorten(name)) for name in legend)
    legend_width = _LEGEND_BASE_WIDTH + _LEGEND_CHARACTER_WIDTH * longest_name
    legend_height = _LEGEND_BASE_HEIGHT + _LEGEND_LINE_HEIGHT * len(legend)
    width = panel_size * n_across + _LABELS_SIZE + legend_width
    height = max(panel_size * n_down + _LABELS_SIZE, legend_height)

    # matplotlib takes margins as shares of the figure, and gaps as shares of a panel.
    figure = Figure(figsize=(width, height))
    grid = figure.add_gridspec(
        n_down,
        n_across,
        left=_LEFT_MARGIN / width,
        right=1 - legend_width / width,
        bottom=_BOTTOM_MARGIN / height,
        top=1 - _TOP_MARGIN / height,
        wspace=_GAP_ACROSS / panel_size,
        hspace=_GAP_DOWN / panel_size,
    )
    return figure, grid


def roc_line(is_positive: Any, scores: Any) -> Line:
    """FP-rate and TP-rate at each threshold."""
    fp_rate, tp_rate, _ = roc_curve(is_positive, scores)
    return fp_rate, tp_rate


def precision_recall_line(is_positive: Any, scores: Any) -> Line:
    """Recall and precision in steps, as linear interpolation would be optimistic."""
    precision, recall, _ = precision_recall_curve(
        is_positive, scores, drop_intermediate=True
    )
    # Recall descends, and each precision holds until the next recall. The last point is
    # scikit-learn's own, at a recall of 0 and a precision of 1, which no cut gives.
    return np.repeat(recall, 2)[1:-1], np.repeat(precision[:-1], 2)
