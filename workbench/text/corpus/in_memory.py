"""Making sources of what users hold in Python: texts, records, tables, datasets and iterators."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from workbench.files.column_names import listed
from workbench.support.messages import InputError, Setting
from workbench.support.utf8 import has_columns
from workbench.text.corpus.columns import Columns, Fragment, record_texts
from workbench.text.corpus.folders import is_evaluation_split, is_training_split
from workbench.text.corpus.sources import Rows, Source, Stream, Strings, checked_texts, spent_iterator

_ONE_GROUP = "text"


def sources_of(given: Any, column: str | None, group_by: str | None, *, is_read_once: bool) -> tuple[Source, ...]:
    """Make a source for each group of a mapping, or one source for anything else.

    An iterator is read now and held, unless the corpus `is_read_once`.
    """
    as_table = Columns(_ONE_GROUP, "the dict", column, group_by)
    if isinstance(given, Mapping) and _keys_are_columns(given, as_table):
        return (_from_dict(given, as_table),)
    groups = given if isinstance(given, Mapping) else {_ONE_GROUP: given}
    sources = [
        _source(documents, Columns(str(name), f"the {type(documents).__name__}", column, group_by), is_read_once)
        for name, documents in groups.items()
    ]
    return tuple(replace(source, number=number) for number, source in enumerate(sources))


def _keys_are_columns(given: Mapping[Any, Any], columns: Columns) -> bool:
    """Tell a table from a mapping of groups, and refuse a mapping that may be either or should be neither."""
    texts = [values for name, values in given.items() if columns.is_text_name(name)]
    if any(isinstance(values, Mapping) and isinstance(next(iter(values.values()), None), str) for values in texts):
        raise TypeError("this dict has a dict for each column, as DataFrame.to_dict gives; pass the DataFrame itself")
    is_like_table = _is_like_table(given)
    if is_like_table and columns.names:
        return True
    if is_like_table and len(given) > 1 and texts:
        raise ValueError(
            "the keys of this dict may be columns or groups. For columns, use TextCorpus(..., column=); "
            "for groups, wrap each value in TextCorpus"
        )
    splits = list(map(str, given)) if "datasets" in _libraries_of(given) else []
    if any(map(is_training_split, splits)) and any(map(is_evaluation_split, splits)):
        raise ValueError(
            f"this dataset has the splits {listed(list(given))}, and not all are for training. "
            "Pass one, such as dataset['train'], or dict(dataset) to take each as a group"
        )
    return False


def _is_like_table(given: Mapping[Any, Any]) -> bool:
    """Tell whether a mapping's values are equally long, and could be columns of cells."""
    values = given.values()
    if any(isinstance(value, str) or has_columns(value) or not isinstance(value, Collection) for value in values):
        return False
    holds_records = all(isinstance(first, Mapping) for value in values for first in islice(value, 1))
    return len(set(map(len, values))) == 1 and not holds_records


def _libraries_of(given: object) -> set[str]:
    """Name the libraries that an object's class comes from, without importing any."""
    return {kind.__module__.partition(".")[0] for kind in type(given).__mro__}


def _source(given: Any, columns: Columns, is_read_once: bool) -> Source:
    libraries = _libraries_of(given)
    if isinstance(given, str):
        return _from_items([given], columns)
    if isinstance(given, os.PathLike):
        raise TypeError(f"expected texts, not {given!r:.200}; load_text reads files")
    if isinstance(given, Mapping):
        return _from_dict(given, columns)
    if "datasets" in libraries:
        return _from_datasets(given, columns, is_read_once)
    if "pandas" in libraries and hasattr(type(given), "isna"):
        return _from_pandas(given, columns)
    if hasattr(given, "__arrow_c_stream__") or hasattr(given, "__arrow_c_array__"):
        return _from_arrow(given, columns)
    if has_columns(given):
        raise TypeError(f"cannot read {columns.place}; pass a pandas or Arrow table, or load_text of its files")
    if is_read_once and isinstance(given, Iterable) and not isinstance(given, Sized):
        return Stream(columns, given, is_read_once=True)
    return _from_items(given, columns)


def _from_items(given: Iterable[Any], columns: Columns) -> Strings:
    """Read texts or records now, and hold them."""
    items = iter(given)
    first = list(islice(items, 1))
    if not first and isinstance(given, Iterator):
        raise spent_iterator(columns.place)
    if first and isinstance(first[0], Mapping):
        return _from_cells(record_texts(columns, enumerate(chain(first, items)), "record"), columns)
    if first and columns.names:
        raise InputError(
            f"{columns.place} has no columns; leave out ", Setting("column", ...), " and ", Setting("group_by", ...)
        )
    return Strings(Columns(columns.group), list(checked_texts(chain(first, items))))


def _from_cells(cells: Iterable[Fragment], columns: Columns) -> Strings:
    groups = []
    texts = []
    for group, text, _ in cells:
        groups.append(group)
        texts.append(text)
    return Strings(Columns(columns.group), texts, groups if columns.group_column else None)


def _from_dict(given: Mapping[Any, Any], columns: Columns) -> Strings:
    """Read a mapping from the name of each column to its cells."""
    by_name = {str(name): values for name, values in given.items()}
    columns = columns.among(list(by_name))
    names = columns.names
    cells = [by_name[name] for name in names]
    if not all(isinstance(values, Iterable) and not isinstance(values, str | Mapping) for values in cells):
        raise TypeError(f"{columns.place} must hold a list for each column")
    records = (dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True))
    return _from_cells(record_texts(columns, enumerate(records), "row", is_spelled=True), columns)


def _from_pandas(given: Any, columns: Columns) -> Strings:
    if not has_columns(given):
        return _from_items(given.dropna().tolist(), columns)
    names = [str(name) for name in given.columns]
    columns = columns.among(names)
    wanted = {name: given.iloc[:, names.index(name)] for name in columns.names}
    return _from_dict({name: own.astype(object).where(own.notna(), None) for name, own in wanted.items()}, columns)


def _from_arrow(given: Any, columns: Columns) -> Rows:
    """Take a table or a column from any library that hands its data over as Arrow."""
    import pyarrow

    if has_columns(given) or hasattr(given, "schema"):
        table = pyarrow.table(given)
    else:
        table = pyarrow.table({"text": given if isinstance(given, pyarrow.Array) else pyarrow.chunked_array(given)})
    return _from_table(table, table.select, columns)


def _from_datasets(given: Any, columns: Columns, is_read_once: bool) -> Source:
    """Take a stored dataset as Arrow. Any other object of `datasets` is read as it yields its rows."""
    is_stored = hasattr(given, "cache_files")
    if is_stored and given.format["type"] != "custom":
        return _from_table(given, given.select_columns, columns)
    if not is_stored and hasattr(given, "with_format"):
        given = given.with_format(None)
    return Stream(columns, given, is_read_once and not isinstance(given, Sized))


def _from_table(table: Any, select: Callable[[list[str]], Any], columns: Columns) -> Rows:
    """Keep the wanted columns of a table. Its first text is read, so that a column of no text is refused at once."""
    columns = columns.among(table.column_names)
    rows = Rows(columns, select(columns.names))
    next(rows.fragments(), None)
    return rows
