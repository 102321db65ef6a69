"""The paper's data sets, and a reader for your own table files."""

from umccm.datasets.bundled import (
    load_flag,
    load_german,
    load_nursery,
    load_satimage,
    load_vehicle,
)
from umccm.datasets.scoring import read_for_model
from umccm.datasets.training import read_table

__all__ = [
    "load_flag",
    "load_german",
    "load_nursery",
    "load_satimage",
    "load_vehicle",
    "read_for_model",
    "read_table",
]
