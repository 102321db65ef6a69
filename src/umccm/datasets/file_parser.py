"""Set up the parser of a file's values, for training and for scoring alike."""

from collections.abc import Mapping

from umccm.files.source import Source
from umccm.parsing.parser import ValueParser
from umccm.parsing.settings import ReadSettings
from umccm.parsing.spellings.dates import is_pattern
from umccm.roles.names import names_a_code


def parser_for(
    source: Source, kinds: Mapping[str, str | None], trained: ReadSettings | None = None
) -> ValueParser:
    """Return a parser for the columns in `kinds`, by the file's options.

    `trained` has a fitted model's settings, under the file's names for its columns.
    """
    options, earlier = source.options, trained or ReadSettings()
    patterns = {name: way for name, way in earlier.spellings.items() if is_pattern(way)}
    patterns |= source.date_patterns
    return ValueParser(
        missing=[*options.missing, *earlier.missing],
        decimal=options.decimal,
        dates=options.dates,
        trained=trained,
        # Fields are often parted by these because the numbers have decimal commas.
        point_is_usual=source.separator not in (";", "\t"),
        chosen={
            name: way for name, way in patterns.items() if kinds.get(name) == "date"
        },
        may_be_ids=names_a_code,
    )
