"""Opening files and folders as a corpus."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from workbench.files.finding import Location, expanded, find_files, kind_of, names_within, natural_order
from workbench.files.opening import codec_name
from workbench.files.spark import stale_delta_files
from workbench.support.messages import warn
from workbench.text.corpus import folders
from workbench.text.corpus.columns import NoTextColumn
from workbench.text.corpus.contents import Contents
from workbench.text.corpus.documents import TextCorpus, corpus_of
from workbench.text.corpus.former import former_files
from workbench.text.corpus.layouts import recognise
from workbench.text.corpus.sources import File

_NOTABLE_SHARE = 0.1


def load_text(
    source: Location | Iterable[Location],
    *,
    column: str | None = None,
    encoding: str = "utf-8",
    lines: bool = False,
    group_by: str | None = None,
    quoted: bool | None = None,
) -> TextCorpus:
    r"""Open files, folders or globs of plain text, JSON, CSV, TSV, Parquet or Arrow.

    A plain file is one document, and a table has one per row. Files are read when they are used.
    Text may be compressed with gzip, zstd, bz2 or xz.

    Args:
        source: A file, a folder or a glob, or several. Of the files that are found, hidden and binary ones are
            passed over, as are saved tokenizers, the README beside shards, and a dataset's test and validation
            splits.
        column: The column that holds the text. By default `text` or `content`, or the only one.
        encoding: That of the files, such as "utf-16" or "latin-1".
        lines: Make each line that is not empty a document, without its line end.
        group_by: A column that names each row's group. By default each file is a group.
        quoted: Whether quotes between tabs follow the rules of CSV, or are text. By default the file must show it.

    >>> from pathlib import Path
    >>> _ = Path("words.csv").write_text("lang,text\nen,one\nde,eins\nen,two\n")
    >>> corpus = wb.load_text("words.csv", group_by="lang")
    >>> list(corpus.groups["en"])
    ['one', 'two']
    """
    codec_name(encoding)
    for option, name in (("column", column), ("group_by", group_by)):
        if not isinstance(name, str | None):
            raise ValueError(f"for text, {option}= is the name of one column, not {name!r:.100}")
    locations = [source] if isinstance(source, str | os.PathLike) else list(source)
    found, hidden = find_files(locations, lambda path: True)
    folders.refuse_broken_links(hidden)
    as_found = {path.absolute(): path for path in found}
    paths = list(as_found)
    named = {expanded(location).absolute() for location in locations}
    like = File(Path(), "", "plain", encoding, lines, column, group_by, quoted=quoted)

    clutter = set(filter(folders.is_clutter, paths)) | folders.stale_shards([p for p in paths if p not in named])
    clutter |= folders.evaluation_splits(paths, named)
    clutter |= stale_delta_files([path for path in paths if path not in named])
    candidates = [path for path in paths if path in named or path not in clutter]
    working = folders.in_working_folders([path for path in candidates if path not in named])
    files = _recognised([path for path in candidates if path not in working], named, like)
    papers = folders.paperwork(files) - named
    files = _with_text([file for file in files if file.path not in papers], named, str(source))
    read = [file.path for file in files]
    skipped = sorted([*hidden, *(as_found[path] for path in as_found.keys() - set(read))], key=natural_order)
    if not files:
        kind = f"tables with {' and '.join(map(repr, like.columns.names))}" if like.columns.names else "text files"
        passed_over = f"; passed over {folders.describe_files(skipped)}" if skipped else ""
        raise ValueError(f"the corpus is empty: found no {kind} in {source!s:.200}{passed_over}")
    folders.warn_of_unread([*hidden, *(set(candidates) - set(read) - papers)], read)

    files = [replace(file, group=name) for file, name in zip(files, names_within(read, locations), strict=True)]
    formerly = former_files(paths, named, like)
    former = (Contents(tuple(enumerate(formerly))),) if formerly and formerly != files else ()
    return corpus_of(Contents(tuple(enumerate(files)), former=former), skipped)


def _recognised(paths: Sequence[Path], named: Collection[Path], like: File) -> list[File]:
    """Those that can be read. One that is named must be."""
    files = []
    hiding = []
    for path in paths:
        if not path.is_file():
            raise ValueError(f"{path} is a pipe or a device, and a corpus is read more than once; save it as a file")
        if path not in named and not folders.may_be_text(path):
            continue
        layout, refusal, hides_records = recognise(
            path, like.encoding, like.columns, is_named=path in named, quoted=like.quoted
        )
        if layout is not None:
            files.append(replace(like, path=path, layout=layout))
        elif path in named:
            raise ValueError(refusal)
        if hides_records:
            hiding.append(path)
    if folders.is_most(hiding, [file.path for file in files]):
        raise ValueError(
            f"most of the corpus is JSON without a text under 'text' or 'content': {folders.describe_files(hiding)}. "
            "Pass the key of its records' text as column=. To train on the JSON itself, braces and all, give each "
            "file's read_text() to wb.TextCorpus"
        )
    if folders.n_bytes(hiding) > _NOTABLE_SHARE * folders.n_bytes([file.path for file in files]):
        warn(f"JSON without texts is read whole, as any other file: {folders.describe_files(hiding)}")
    return files


def _with_text(files: list[File], named: Collection[Path], source: str) -> list[File]:
    """A wrong column or encoding shows at once. A few stray tables without a text column are passed over.

    One that is of the same kind as a table that is read is no stray, but a shard with another name for its text.
    """
    errors: dict[Path, NoTextColumn] = {}
    has_text = False
    for file in files:
        try:
            has_text |= next(file.fragments(), None) is not None
        except NoTextColumn as error:
            errors[file.path] = error
    others = [file for file in files if file.path not in errors]
    if errors:
        is_few = folders.n_bytes(list(errors)) <= _NOTABLE_SHARE * folders.n_bytes([file.path for file in files])
        kinds_read = {kind_of(file.path) for file in others if file.layout != "plain"}
        for path, refusal in errors.items():
            if path in named or not is_few or kind_of(path) in kinds_read:
                raise ValueError(str(refusal))
        warn(f"passed over tables with no column 'text' or 'content': {folders.describe_files(list(errors))}")
    if files and not has_text:
        raise ValueError(f"the corpus is empty: {source:.200} holds no text")
    return others
