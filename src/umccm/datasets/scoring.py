"""Read a table, batch by batch, into the columns that a trained model expects."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.arrays import Bits, Indices
from umccm.core.messages import about
from umccm.datasets.file_parser import parser_for
from umccm.files.formats import errors_naming, open_table
from umccm.files.header import Header
from umccm.files.layout import Layout
from umccm.files.options import Options
from umccm.files.source import Batch
from umccm.parsing.categories import categorical
from umccm.parsing.cells import Texts
from umccm.parsing.frames import are_positions, locate
from umccm.parsing.names import shown
from umccm.parsing.schema import Schema
from umccm.parsing.scoring import CategoryReader
from umccm.parsing.spellings.missing import MISSING

if TYPE_CHECKING:
    from umccm.classifier import UMCCMClassifier


def read_for_model(
    path: str | os.PathLike[str],
    model: "UMCCMClassifier",
    *,
    missing: str | Sequence[str] = (),
    **options: Any,
) -> pd.DataFrame:
    """Read a table file for a fitted model to score, as ``umccm predict`` does.

    Column types, the categories' spellings and the missing-value markers come
    from the model. Another reader guesses them anew, and may turn the postcode
    ``01234`` into a number that the model has never seen.

    Parameters
    ----------
    path : str or path
        The file. It needs no labels, and its other columns are ignored.
    model : UMCCMClassifier
        A fitted or loaded model.
    missing, **options
        `missing`, `sheet`, `encoding`, `separator`, `header`, `decimal`, `dates` and
        `date_patterns`, as in `read_table`.

    Returns
    -------
    pandas.DataFrame
        The model's columns, with the file's rows in order.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from umccm import UMCCMClassifier, datasets
    >>> X, y = datasets.load_vehicle()
    >>> model = UMCCMClassifier(n_estimators=1, random_state=0).fit(X, y)
    >>> with TemporaryDirectory() as folder:
    ...     X.head(3).to_csv(path := Path(folder, "new.csv"))
    ...     model.predict_proba(read_for_model(path, model)).shape
    (3, 2)
    """
    file = ScoringFile(Path(path), Options(missing=missing, **options), model.schema_)
    frames = [X for _, X in file.batches()]
    for note in file.notes:
        warnings.warn(about(path, note), stacklevel=2)
    return joined_batches(frames)


def joined_batches(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join the frames from `ScoringFile.batches`, whose categories may differ.

    `pd.concat` alone would make plain text of those, and in that the model takes a
    missing value for a category such as ``NA`` that pandas has lost.
    """
    X = pd.concat(frames, ignore_index=True)
    for name in frames[0].select_dtypes("category"):
        X[name] = X[name].astype("category")
    return X


class ScoringFile:
    """An open file whose rows are read, once, as a model's schema asks."""

    def __init__(self, path: Path, options: Options, schema: Schema) -> None:
        self._path, self._schema = path, schema
        self._source = open_table(path, options)
        self.names = self._source.header.names  # Of the file's columns.
        with errors_naming(path):
            name_in_file = _locate(self._source.header, schema)
        # The file's name for each of the model's columns; None if it lacks one.
        self._file_names = [name_in_file.get(title) for title in schema.titles]
        self._kinds = {
            name_in_file[schema.titles[j]]: "date" if schema.is_date[j] else "number"
            for j in schema.measured
        }
        trained = schema.settings.renamed(name_in_file)
        with errors_naming(path):
            self._parser = parser_for(self._source, self._kinds, trained)
        missing = list(self._parser.missing)  # With this file's own markers.
        self._finders = {
            name_in_file[reader.name]: _CategoryFinder(replace(reader, missing=missing))
            for reader in schema.category_readers
        }

    @property
    def names_in_use(self) -> list[str]:
        """The file's name for each column of the frames from `batches`."""
        return [name for name in self._file_names if name is not None]

    @property
    def layout(self) -> Layout:
        """How to write the rows back. The first batch shows the decimal mark."""
        return self._source.layout("comma" in self._parser.conventions)

    @property
    def notes(self) -> list[str]:
        """What the user should know, once the last batch has been read."""
        notes = [*self._source.notes, *self._parser.notes]
        if _matches_by_position(self._source.header, self._schema):
            notes.append("the model has no column names, so went by their order")
        for name, finder in self._finders.items():
            if finder.n_new_rows:
                notes.append(
                    f"{shown(name)} has categories that the model does not know, such "
                    f"as {shown(finder.first_new)} (rows: {finder.n_new_rows:,})"
                )
            elif finder.warning:
                notes.append(finder.warning)
        return notes

    def batches(
        self, resolved: bool = False
    ) -> Iterator[tuple[pa.Table, pd.DataFrame]]:
        """Yield each batch of rows as it was written, and as the model takes it.

        With `resolved`, the model need not find the categories again. Unknown ones
        then lose their text, so such a batch is good for nothing but scoring.
        """
        with errors_naming(self._path):
            for rows in self._source.batches:
                yield rows.cells, self._frame(rows, resolved)

    def _frame(self, rows: Batch, resolved: bool) -> pd.DataFrame:
        measured = self._parser.read(rows.cells, rows.numbers, self._kinds)
        columns = {}
        for j, name in enumerate(self._file_names):
            key = self._schema.names[j] if self._schema.names else j
            if name in measured:
                columns[key] = measured[name]
            elif name is not None:
                columns[key] = self._categories(name, rows.cells[name], resolved)
        return pd.DataFrame(columns, copy=False)

    def _categories(
        self, name: str, cells: pa.ChunkedArray, resolved: bool
    ) -> pd.Categorical:
        texts = Texts.as_written(cells)
        if name not in self._finders:  # A group, or an ignored column.
            return categorical(texts)
        finder = self._finders[name]
        return finder.resolved(texts) if resolved else finder.respelt(texts)


@dataclass
class _CategoryFinder:
    """Finds one column's categories, and counts those that training never saw."""

    reader: CategoryReader
    n_new_rows: int = 0
    first_new: str = ""
    # From `check_batch`, which the model skips for resolved codes.
    warning: str | None = None

    def resolved(self, texts: Texts) -> pd.Categorical:
        """Return a batch as the model's own codes."""
        codes, is_new = self._find(texts)
        self.warning = self.reader.check_batch(texts, codes, is_new) or self.warning
        return self.reader.known.as_resolved(codes.take(texts.codes))

    def respelt(self, texts: Texts) -> pd.Categorical:
        """Return a batch with each known category spelt as the model spells it."""
        codes, _ = self._find(texts)
        known_names = self.reader.known.names.take(pa.array(codes, mask=codes < 0))
        other_texts = texts.without({*MISSING, *self.reader.missing}).distinct
        names = pc.coalesce(known_names.cast(pa.string()), other_texts)
        return categorical(Texts(names, texts.codes))

    def _find(self, texts: Texts) -> tuple[Indices, Bits]:
        """Do `Categories.find` on the distinct texts, and count the new rows."""
        codes, is_new = self.reader.known.find(texts.distinct, self.reader.missing)
        self.n_new_rows += int(is_new[texts.codes].sum())
        if is_new.any() and not self.first_new:
            self.first_new = texts.distinct[is_new.argmax()].as_py()
        return codes, is_new


def _matches_by_position(header: Header, schema: Schema) -> bool:
    """Whether columns are matched by position, as the model has no real names."""
    has_them_all = set(schema.titles) <= set(header.names)
    return not schema.names or (are_positions(schema.titles) and not has_them_all)


def _locate(header: Header, schema: Schema) -> dict[str, str]:
    """Return the file's column for each of the model's that it has, by title."""
    titles = schema.titles
    if _matches_by_position(header, schema):
        if len(header.names) != len(titles):
            raise ValueError(
                "the model was fitted without column names, so the file must have just "
                f"its {len(titles)} columns, in order, not {len(header.names)}"
            )
        return dict(zip(titles, header.names, strict=True))
    positions = locate(titles, header.names, schema.optional, subject="it")
    found = {title: header.names[j] for title, j in positions.items()}
    used_names = set(found.values())
    # A second "score" is called "score (2)". Unless the model has both, either of the
    # two may be the one that it means.
    for name, heading in header.repeated.items():
        if heading in used_names and name not in used_names:
            raise ValueError(f"two columns are headed {shown(heading)}; rename one")
    return found
