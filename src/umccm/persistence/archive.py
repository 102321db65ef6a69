"""The container: a zip of one JSON document and the bytes of plain arrays.

In the JSON, a dict has one of three forms: a part, ``{"part": tag, **fields}``; an
array, ``{"dtype": ..., "shape": ..., "offset": ...}``; or a plain dict, ``{"mapping":
{...}}``. Lists and scalars stand for themselves.
"""

import json
import math
import os
import zipfile
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from umccm.core.output import replacing
from umccm.core.parts import require

MIB = 2**20
MAX_BYTES = {"model.json": 128 * MIB, "arrays.bin": 2048 * MIB}  # unpacked
_DTYPES = ("<f4", "<f8", "<i8", "<u4", "|b1", "|u1")
_COMPRESSION_LEVEL = 1  # The fastest, as floats hardly compress at any level.


class UnreadableError(ValueError):
    """The file may be valid, but is too new or too large for this release."""


def write(document: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write a document of parts, arrays and plain values, atomically."""
    data = bytearray()

    def describe(value: Any) -> dict[str, Any]:
        """Encode a part or an array as JSON. An array's bytes go to `data`."""
        if not isinstance(value, np.ndarray):
            return _described_part(value)
        offset = len(data)
        array = value.astype(value.dtype.newbyteorder("<"))
        data.extend(array.tobytes())
        return {"dtype": array.dtype.str, "shape": array.shape, "offset": offset}

    text = json.dumps(document, default=describe)
    entries = {"model.json": text.encode(), "arrays.bin": bytes(data)}
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in entries.items():
            if len(content) > MAX_BYTES[name]:
                raise ValueError(f"the model is past the limit of {_limit(name)}")
            # A bare `ZipInfo` has no date, so one model always gives the same bytes.
            entry = zipfile.ZipInfo(name)
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, _COMPRESSION_LEVEL)


def _described_part(part: Any) -> dict[str, Any]:
    """Return a part's tag and fields."""
    if not hasattr(part, "tag"):
        raise ValueError(
            "a model with your own learners cannot be kept as plain arrays and "
            "needs pickle: use joblib.dump(model, path), and joblib.load(path) "
            "with the same library versions, on files that you trust"
        )
    part_record = {"part": part.tag}
    for field in fields(part):
        value = getattr(part, field.name)
        # Unwrapped, a dictionary with a key such as "part" would be read back as a
        # part.
        part_record[field.name] = (
            {"mapping": value} if isinstance(value, dict) else value
        )
    return part_record


def _limit(name: str) -> str:
    return f"{MAX_BYTES[name] // MIB} MiB"


def unpacked(archive: zipfile.ZipFile, name: str) -> bytes:
    """Return an entry of the archive, unless it is too large."""
    entry = archive.getinfo(name)
    is_plain = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    require(is_plain, "packing")
    if entry.file_size > MAX_BYTES[name]:
        raise UnreadableError(f"it unpacks to over the limit of {_limit(name)}")
    with archive.open(entry) as packed:
        return packed.read(entry.file_size)


def build(record: Any, data: bytes, parts: Mapping[str, Any]) -> Any:
    """Decode JSON into parts and arrays: the inverse of `write`.

    `data` has the arrays' bytes, and `parts` maps each tag to its class.
    """
    n_bytes_read = 0

    def decode(node: Any) -> Any:
        """Decode one node; the module's docstring lists their forms."""
        nonlocal n_bytes_read
        if isinstance(node, list) and node and isinstance(node[0], dict):
            return [decode(each) for each in node]
        if not isinstance(node, dict):
            return node
        if "mapping" in node:
            return dict(node["mapping"])
        if "part" in node:
            field_values = {
                name: decode(each) for name, each in node.items() if name != "part"
            }
            return parts[node["part"]](**field_values)
        # Any other dict is an array. Arrays may not overlap, or a small file could fill
        # the memory.
        require(node["offset"] == n_bytes_read, "place of an array")
        array = _array(data, **node)
        n_bytes_read += array.nbytes
        return array

    result = decode(record)
    require(n_bytes_read == len(data), "length")
    return result


def _array(data: bytes, dtype: str, shape: list[int], offset: int) -> Any:
    require(dtype in _DTYPES and min(shape) >= 0, "type or shape of an array")
    array = np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)
    require(np.isfinite(array).all(), "values in an array")
    if array.dtype == bool:  # Compiled loops rely on its bytes being 0 or 1.
        return array.view(np.uint8) > 0
    return array.astype(array.dtype.newbyteorder("="))
