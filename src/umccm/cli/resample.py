"""``umccm resample``: write the rows that the search keeps."""

import argparse
from pathlib import Path

from umccm.cli import options

HELP = "under-sample a table's common classes, and write the rows that are kept"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", type=Path, help="a labelled table")
    add("--out", metavar="FILE", type=Path, required=True, help=options.OUTPUT_FORMATS)
    options.add_search_options(parser)
    options.add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    from umccm.files.formats import writer_for
    from umccm.sampler import UMCCMSampler

    options.check_output(args.out, args.data)
    write = writer_for(args.out)
    # The sampler itself warns of any groups that it finds, so the reader need not.
    table = options.load_training_table(args.data, args, tell_groups=False)
    sampler = UMCCMSampler(n_jobs=args.jobs, random_state=args.seed)
    groups = table.groups if args.groups else None  # Found ones are in `for_fit`.
    _, y = sampler.fit_resample(table.for_fit, table.y, groups=groups)
    write([table.cells.take(sampler.sample_indices_)], table.layout)
    kept = y.value_counts()
    for label, rows in table.y.value_counts().items():
        options.tell(f"{label}: kept {kept[label]:,} of {rows:,} rows")
