"""Read a table, batch by batch, into the columns that a trained model expects."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.arrays import Indices
from umccm.core.messages import about
from umccm.files.formats import errors_naming, open_table
from umccm.files.source import Options, Source
from umccm.parsing.categories import Categories, categorical
from umccm.parsing.cells import Texts
from umccm.parsing.frames import are_positions, locate
from umccm.parsing.names import shown
from umccm.parsing.schema import Schema
from umccm.parsing.spellings import MISSING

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

    Column types, the categories' spellings and the marks for missing values come
    from the model. Another reader guesses them anew, and may turn the postcode
    ``01234`` into a number that the model has never seen.

    Parameters
    ----------
    path : str or path
        The file. It needs no labels, and its other columns are passed over.
    model : UMCCMClassifier
        A fitted or loaded model.
    missing, **options
        `missing`, `sheet`, `encoding`, `separator`, `header`, `decimal` and `dates`,
        as in `read_table`.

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
    source = open_table(Path(path), Options(missing=missing, **options))
    frames = [X for _, X in read_for_scoring(Path(path), source, model)]
    for note in source.notes:
        warnings.warn(about(path, note), stacklevel=2)
    return pd.concat(frames, ignore_index=True)


def read_for_scoring(
    path: Path, source: Source, model: "UMCCMClassifier", resolved: bool = False
) -> Iterator[tuple[pa.Table, pd.DataFrame]]:
    """Yield each batch of rows as it was written, and as the model takes it.

    With `resolved`, the model need not find the categories again. Unknown ones then
    lose their text, so such a batch is good for nothing but scoring.
    """
    schema = model.schema_
    with errors_naming(path):
        name_in_file = _locate(source, schema)
        parser = source.parser(schema.settings.renamed(name_in_file))
        names = [name_in_file.get(title) for title in schema.titles]
        kinds = {
            name_in_file[schema.titles[j]]: "date" if schema.is_date[j] else "number"
            for j in schema.measured
        }
        finders = {
            names[j]: _CategoryFinder(known, parser.missing)
            for j, known in zip(schema.categorical, schema.known, strict=True)
        }
        for rows in source.batches:
            columns = parser.read(rows.cells, rows.numbers, kinds)
            source.decimal_comma = "comma" in parser.conventions
            for name in set(name_in_file.values()) - set(kinds):
                texts = Texts.as_written(rows.cells[name])
                if name not in finders:  # A group, or an ignored column.
                    columns[name] = categorical(texts)
                elif resolved:
                    columns[name] = finders[name].resolved(texts)
                else:
                    columns[name] = finders[name].respelt(texts)
            X = {
                schema.names[j] if schema.names else j: columns[name]
                for j, name in enumerate(names)
                if name is not None
            }
            yield rows.cells, pd.DataFrame(X, copy=False)
    for name, finder in finders.items():
        if finder.n_new_rows:
            source.notes.append(
                f"{shown(str(name))} has categories that the model does not know, such "
                f"as {shown(finder.first_new)} (rows: {finder.n_new_rows:,})"
            )


@dataclass
class _CategoryFinder:
    """Finds one column's categories, and counts those that training never saw."""

    known: Categories
    missing: Sequence[str]
    n_new_rows: int = 0
    first_new: str = ""

    def resolved(self, texts: Texts) -> pd.Categorical:
        """Return a batch as the model's own codes."""
        return self.known.as_resolved(self._find(texts).take(texts.codes))

    def respelt(self, texts: Texts) -> pd.Categorical:
        """Return a batch with each known category spelt as the model spells it."""
        codes = self._find(texts)
        if_known = self.known.names.take(pa.array(codes, mask=codes < 0))
        otherwise = texts.without({*MISSING, *self.missing}).distinct
        spelt = pc.coalesce(if_known.cast(pa.string()), otherwise)
        return categorical(Texts(spelt, texts.codes))

    def _find(self, texts: Texts) -> Indices:
        """Return the code of each distinct text, and count the rows of new ones."""
        codes, is_new = self.known.find(texts.distinct, self.missing)
        self.n_new_rows += int(is_new[texts.codes].sum())
        if is_new.any() and not self.first_new:
            self.first_new = texts.distinct[is_new.argmax()].as_py()
        return codes


def _locate(source: Source, schema: Schema) -> dict[str, str]:
    """Return the file's column for each of the model's that it has, by title."""
    titles = schema.titles
    if not schema.names or (
        are_positions(titles) and not set(titles) <= {*source.names}
    ):
        if len(source.names) != len(titles):
            raise ValueError(
                "the model was fitted without column names, so the file must have just "
                f"its {len(titles)} columns, in order, not {len(source.names)}"
            )
        source.notes.append("the model has no column names, so went by their order")
        return dict(zip(titles, source.names, strict=True))
    places = locate(titles, source.names, schema.optional, "it")
    found = {title: source.names[place] for title, place in places.items()}
    used = set(found.values())
    for name, heading in source.repeated.items():
        if heading in used and name not in used:
            raise ValueError(f"two columns are headed {shown(heading)}; rename one")
    return found
