"""``umccm paper``: run the experiments of Zhai et al. (2011)."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import umccm
from umccm.cli.options import tell
from umccm.cli.running import add_run_options, running
from umccm.core.output import for_terminal
from umccm.experiments.names import PAPER_DATA

if TYPE_CHECKING:
    from umccm.reporting.pages import Section

HELP = "Run the paper's experiments: the sweep of alpha, classical resampling, noise."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--quick", action="store_true", help="fewer folds, runs and levels of noise")
    add(
        "--out",
        type=Path,
        default=Path("umccm-paper"),
        metavar="DIR",
        help="save results here, and resume from it (default: %(default)s)",
    )
    add(
        "--flag",
        type=Path,
        metavar="FILE",
        help="Flag as ARFF (default: fetch it from OpenML)",
    )
    add_run_options(parser, learner="5nn")


def run(args: argparse.Namespace) -> None:
    from umccm.experiments import paper

    if "," in args.learner:
        raise ValueError(
            f"the paper's experiments take one learner; got {args.learner}"
        )
    data = _load_data(args.flag)
    effort = paper.QUICK if args.quick else paper.FULL
    with running(args, methods=[]) as options:
        sections = paper.run_paper(data, effort, args.out, announce=tell, **options)
    for section in sections:
        _show(section)
    tell(f"wrote {args.out / 'report.html'}, with tables and figures")


def _load_data(flag_file: Path | None) -> dict[str, Any]:
    """Load the paper's data sets; without Flag, if that was to be fetched but fails."""
    data = {name: getattr(umccm.datasets, f"load_{name}")() for name in PAPER_DATA}
    try:
        data["flag"] = umccm.datasets.load_flag(flag_file)
    except OSError as error:
        if flag_file:
            raise
        # The error ends by asking for the file.
        tell(f"note: going on without Flag. {error} with --flag")
    return data


def _show(section: "Section") -> None:
    """Print a section's title, its text and its first table. The page has the rest."""
    from umccm.reporting.tables import to_text

    text = "\n".join(map(for_terminal, section.text))
    first_table = next(iter(section.tables.values()))
    print(section.title, text, to_text(first_table), sep="\n\n", end="\n\n")
