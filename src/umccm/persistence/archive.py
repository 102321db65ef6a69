"""The container: a zip of one JSON document and the bytes of plain arrays."""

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
_QUICKEST_PACKING = 1  # Floats hardly shrink, however hard zlib tries.


class UnreadableError(ValueError):
    """The file is sound as far as we know, but not for this release to read."""


def write(document: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write a document of parts, arrays and plain values, whole or not at all."""
    data = bytearray()

    def describe(thing: Any) -> dict[str, Any]:
        """Stand in for what JSON cannot hold. An array's bytes are added to `data`."""
        if not isinstance(thing, np.ndarray):
            return _described_part(thing)
        offset = len(data)
        array = thing.astype(thing.dtype.newbyteorder("<"))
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
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, _QUICKEST_PACKING)


def _described_part(part: Any) -> dict[str, Any]:
    """Return a part's tag and fields."""
    if not hasattr(part, "tag"):
        raise ValueError(
            "a model with your own learners cannot be kept as plain arrays and "
            "needs pickle: use joblib.dump(model, path), and joblib.load(path) "
            "with the same library versions, on files that you trust"
        )
    described = {"part": part.tag}
    for field in fields(part):
        value = getattr(part, field.name)
        # Bare, a dictionary with a key such as "part" would be read back as a part.
        described[field.name] = {"mapping": value} if isinstance(value, dict) else value
    return described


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
    """Turn JSON into the parts that it names by their tags, with their arrays."""
    used = 0  # bytes of `data`

    def built(node: Any) -> Any:
        nonlocal used
        if isinstance(node, list) and node and isinstance(node[0], dict):
            return [built(each) for each in node]
        if not isinstance(node, dict):
            return node
        if "mapping" in node:
            return dict(node["mapping"])
        if "part" in node:
            held = {name: built(each) for name, each in node.items() if name != "part"}
            return parts[node["part"]](**held)
        # Arrays may not overlap, or a small file could fill the memory.
        require(node["offset"] == used, "place of an array")
        array = _array(data, **node)
        used += array.nbytes
        return array

    result = built(record)
    require(used == len(data), "length")
    return result


def _array(data: bytes, dtype: str, shape: list[int], offset: int) -> Any:
    require(dtype in _DTYPES and min(shape) >= 0, "type or shape of an array")
    array = np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)
    require(np.isfinite(array).all(), "values in an array")
    if array.dtype == bool:  # Compiled loops rely on its bytes being 0 or 1.
        return array.view(np.uint8) > 0
    return array.astype(array.dtype.newbyteorder("="))
