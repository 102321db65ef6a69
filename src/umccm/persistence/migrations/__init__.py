"""Open the files of each released format. No module outside this folder knows them."""

from collections.abc import Mapping
from typing import Any

from umccm.persistence import archive
from umccm.persistence.migrations import format_1, format_2


def todays_parts(
    document: dict[str, Any], data: bytes, by_tag: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Any]]:
    """Return the facts and the parts of a document, as today's format has them."""
    version = document["version"]
    if version == 1:
        document = format_1.as_format_2(document)
    if version > 2:
        return document["facts"], archive.build(document["parts"], data, by_tag)
    parts = archive.build(document["parts"], data, {**by_tag, **format_2.BUILDERS})
    facts = format_2.todays_facts(document["facts"], parts[0].schema)
    return facts, format_2.with_promises(parts)
