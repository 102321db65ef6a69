"""``umccm paper``: run the experiments of Zhai et al. (2011)."""

import argparse
from pathlib import Path

import umccm
from umccm.cli.compare import add_run_options, running
from umccm.cli.options import tell
from umccm.core.output import for_terminal
from umccm.experiments.names import PAPER_DATA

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
    from umccm.reporting import tables

    if "," in args.learner:
        raise ValueError(
            f"the paper's experiments take one learner; got {args.learner}"
        )
    data = {name: getattr(umccm.datasets, f"load_{name}")() for name in PAPER_DATA}
    try:
        data["flag"] = umccm.datasets.load_flag(args.flag)
    except OSError as error:
        if args.flag:
            raise
        tell(f"note: going on without Flag. {error} with --flag")
    effort = paper.QUICK if args.quick else paper.FULL
    with running(args, methods=[]) as options:
        sections = paper.run_paper(data, effort, args.out, tell, **options)
    for section in sections:
        shown = map(tables.to_text, list(section.tables.values())[:1])
        blocks = [section.title, "\n".join(map(for_terminal, section.text)), *shown]
        print(*filter(None, blocks), sep="\n\n", end="\n\n")
    tell(f"wrote {args.out / 'report.html'}, with tables and figures")
