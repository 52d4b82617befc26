"""A corpus's contents as dicts, lists, strings and numbers, which a pickle can hold without naming our modules."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from workbench.text.corpus.columns import Columns
from workbench.text.corpus.contents import Contents, NumberedSource, Repeats
from workbench.text.corpus.group_split import Cut, GroupSplit
from workbench.text.corpus.held_out import Selection
from workbench.text.corpus.repeats import Moves
from workbench.text.corpus.sources import File, Rows, Source, Stream, Strings


def contents_to_data(contents: Contents) -> dict[str, Any]:
    """Files are named, not read. Other libraries' tables are left for those to pickle."""
    return {
        "sources": [{"number": number, **_source_to_data(source)} for number, source in contents.sources],
        "selections": list(map(_selection_to_data, contents.selections)),
        "group": contents.group,
        "repeats": {place: _repeats_to_data(each) for place, each in contents.repeats.items()},
        "former": list(map(contents_to_data, contents.former)),
    }


def contents_from_data(data: dict[str, Any]) -> Contents:
    sources: tuple[NumberedSource, ...] = tuple((each["number"], _source_from_data(each)) for each in data["sources"])
    selections = tuple(map(_selection_from_data, data["selections"]))
    repeats = {place: _repeats_from_data(each, selections[place]) for place, each in data.get("repeats", {}).items()}
    return Contents(sources, selections, data["group"], repeats, tuple(map(contents_from_data, data["former"])))


def _repeats_to_data(repeats: Repeats | Moves) -> dict[str, Any]:
    if isinstance(repeats, Repeats):
        return {"whole": contents_to_data(repeats.whole), "seed": repeats.seed}
    return {"moves": repeats}


def _repeats_from_data(data: dict[str, Any], split: Selection | GroupSplit) -> Repeats | Moves:
    return data["moves"] if "moves" in data else Repeats(contents_from_data(data["whole"]), split, data["seed"])


def _selection_to_data(selection: Selection | GroupSplit) -> dict[str, Any]:
    data = selection._asdict()
    if isinstance(selection, GroupSplit):
        data["cuts"] = [[at, group, *cut] for at, cuts in selection.cuts.items() for group, cut in cuts.items()]
    return data


def _selection_from_data(data: dict[str, Any]) -> Selection | GroupSplit:
    if "cuts" not in data:
        return Selection(**data)
    cuts: dict[int, dict[str, Cut]] = {}
    for number, group, *cut in data["cuts"]:
        cuts.setdefault(number, {})[group] = Cut(*cut)
    return GroupSplit(data["share"], data["seed"], cuts, data["held_out"])


def _source_to_data(source: Source) -> dict[str, Any]:
    if isinstance(source, Strings):
        return {"group": source.group, "documents": source.documents, "row_groups": source.row_groups}
    if isinstance(source, Rows):
        return {"table": source.table, "columns": asdict(source.columns)}
    if isinstance(source, Stream):
        return {"items": source.items, "columns": asdict(source.columns)}
    return {
        "group": source.group,
        "path": str(source.path),
        "layout": source.layout,
        "encoding": source.encoding,
        "lines": source.lines,
        "column": source.column,
        "group_column": source.group_column,
        **({} if source.quoted is None else {"quoted": source.quoted}),
    }


def _source_from_data(data: dict[str, Any]) -> Source:
    if "documents" in data:
        return Strings(data["documents"], data["group"], data["row_groups"])
    if "table" in data:
        return Rows(data["table"], Columns(**data["columns"]))
    if "items" in data:
        return Stream(data["items"], Columns(**data["columns"]))
    return File(
        path=Path(data["path"]),
        group=data["group"],
        layout=data["layout"],
        encoding=data["encoding"],
        lines=data["lines"],
        column=data["column"],
        group_column=data["group_column"],
        quoted=data.get("quoted"),
    )
