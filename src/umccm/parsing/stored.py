"""Arrow columns that are stored as dates or dictionary-encoded, and not as text."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from umccm.core.arrays import Floats
from umccm.parsing.dates import DATE_TYPE, Dates, wall_clock


class StoredDates(NamedTuple):
    """Dates in their local time, and their time zone."""

    local: Dates
    offsets: Floats  # The seconds by which each is ahead of UTC; NaN without a zone.
    zone: str  # Its name, or empty.


def decoded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Undo a column's dictionary encoding, if it has one."""
    is_coded = pa.types.is_dictionary(cells.type)
    return cells.cast(cells.type.value_type) if is_coded else cells


def stored_dates(cells: pa.ChunkedArray) -> StoredDates | None:
    """Return the dates of a date or timestamp column; otherwise None."""
    if not (pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)):
        return None
    moments = np.asarray(cells.cast(pa.timestamp("us"), safe=False), DATE_TYPE)
    zone = getattr(cells.type, "tz", None)
    if not zone:
        return StoredDates(moments, np.full(len(moments), np.nan), zone="")
    local = wall_clock(moments, zone)  # With a zone, Arrow stores them in UTC.
    return StoredDates(local, (local - moments) / np.timedelta64(1, "s"), zone)
