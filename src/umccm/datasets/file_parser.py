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
    options, settings = source.options, trained or ReadSettings()
    patterns = {
        name: date_format
        for name, date_format in settings.spellings.items()
        if is_pattern(date_format)
    }
    patterns |= source.date_patterns
    return ValueParser(
        missing=[*options.missing, *settings.missing],
        decimal=options.decimal,
        dates=options.dates,
        trained=trained,
        # Files often use these separators because their numbers have decimal commas.
        point_is_usual=source.separator not in (";", "\t"),
        chosen={
            name: date_format
            for name, date_format in patterns.items()
            if kinds.get(name) == "date"
        },
        may_be_ids=names_a_code,
    )
