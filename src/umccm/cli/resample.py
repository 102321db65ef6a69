"""``umccm resample``: write the rows that the search keeps."""

import argparse
from pathlib import Path

from umccm.cli.fitting import add_search_options
from umccm.cli.tables import add_table_options, check_output, load_training_table, tell

HELP = "thin a table's common classes, and write the rows that are kept"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=Path, help="a labelled table")
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        required=True,
        help="a .csv, .tsv, .xlsx or .parquet file",
    )
    add_search_options(parser)
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    from umccm.datasets.writing import writer_for
    from umccm.sampler import UMCCMSampler

    check_output(args.out, args.data)
    write = writer_for(args.out)
    table = load_training_table(args.data, args)
    sampler = UMCCMSampler(n_jobs=args.jobs, random_state=args.seed)
    _, y = sampler.fit_resample(table.X, table.y, groups=table.groups)
    write([table.rows.cells.take(sampler.sample_indices_)], table.source)
    kept = y.value_counts()
    for label, rows in table.y.value_counts().items():
        tell(f"{label}: kept {kept[label]:,} of {rows:,} rows")
