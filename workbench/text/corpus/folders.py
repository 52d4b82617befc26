"""Telling which of the files that are found in a folder belong to its corpus, by their names and their neighbours."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from workbench.core.saved_form import DETAILS_FILE
from workbench.files.definitions import parsing
from workbench.files.finding import compression_of, describe_files, is_hidden, kind_of, n_bytes
from workbench.files.manifest import MANIFEST, Entry, is_unchanged, kept_ending, read_manifest
from workbench.files.spark import stale_delta_files
from workbench.support.messages import warn
from workbench.text.corpus.sources import File

_NOT_TEXT = frozenset(
    ".png .jpg .jpeg .gif .bmp .ico .webp .tif .tiff .heic .svg .psd .mp3 .wav .flac .ogg .m4a .mp4 .mov .avi .mkv "
    ".webm .pdf .doc .docx .xls .xlsx .ppt .pptx .odt .ods .epub .zip .tar .tgz .7z .rar .jar .whl "
    ".pyc .pyo .so .o .a .dll .dylib .exe .bin .class .wasm .mo .db .sqlite .ttf .otf .woff .woff2 .npy .npz .h5 "
    ".hdf5 .pkl .pickle .pt .pth .safetensors .onnx".split()
)
_BOOKKEEPING = re.compile(  # Windows, Office, Spark and datasets write these.
    r"desktop\.ini|thumbs\.db|~\$.*|_success|_(common_)?metadata|_(started|committed)_\d+|dataset_(infos?|dict)\.json",
    re.IGNORECASE,
)
_OF_A_TOKENIZER = re.compile(  # These names give a tokenizer's file away, whoever wrote it.
    r"tokenizer(_config)?\.json|tokenizer\.model|.+\.tiktoken|gpt2-bpe-\w+\.tsv|(vocab|merges)\..+\[(u8|char)\]\.\w+"
    r"|processing_workbench\.py"
)
_BESIDE_A_TOKENIZER = re.compile(  # These names may also be a user's, so another file must confirm them.
    r"(bpe|workbench|metrics|new_ids|processor_config|vocab(\..+)?)\.json|report\.(html|ipynb)|config\.yaml"
    r"|merges(\..+)?\.txt|chat_template\.jinja"
)
_PARTNERS = {"vocab.json": "merges.txt", "merges.txt": "vocab.json"}
_PAPERWORK = re.compile(
    r"(readme|licen[cs]e|copying|notice|citation|changelog|datasheet|checksums|(md5|sha\d+)sums?)([._-].*)?"
    r"|(meta|metadata|stats|statistics|manifest|index|info|config)\.(json|ya?ml)|.+\.(md5|sha\d+)",
    re.IGNORECASE,
)
_MAX_PAPERS = 8
_EVALUATION_SPLIT = re.compile(r"(test|validation|valid|val|dev|eval)(_\w+)?")
_SHARD_OF_SPLIT = re.compile(r"(?!data-)(\w+)-[0-9]{5}-of-[0-9]{5}")
_DATASET_DICT = "dataset_dict.json"
_DATASET_INFO = "dataset_info.json"
_DATASET_STATE = "state.json"


def may_be_text(path: Path) -> bool:
    """Tell whether a file's suffix leaves it open that the file holds text."""
    return kind_of(path) not in _NOT_TEXT


def without_clutter(paths: Sequence[Path], named: Collection[Path]) -> list[Path]:
    """Leave out what programs keep beside data, stale shards and evaluation splits. A path that is `named` stays."""
    found = [path for path in paths if path not in named]
    manifest_at = cache(read_manifest)
    unwanted = {path for path in found if is_clutter(path, manifest_at)}
    unwanted |= _stale_shards(found) | _evaluation_splits(paths, named) | stale_delta_files(found)
    return [path for path in paths if path in named or path not in unwanted]


def is_clutter(path: Path, manifest_at: Callable[[Path], Mapping[str, Entry]] = read_manifest) -> bool:
    """Tell whether a program, this one included, wrote a file beside the data for its own use."""
    if _has_name_of_clutter(path):
        return True
    entries = manifest_at(path.with_name(MANIFEST))
    if path.name not in entries:
        return False
    # A tokenizer's file is no text even after an edit, but the user may have replaced a table of ours.
    return entries[path.name].tokenizer is not None or not may_be_text(path) or is_unchanged(path, entries)


def _has_name_of_clutter(path: Path) -> bool:
    if _BOOKKEEPING.fullmatch(path.name) or _OF_A_TOKENIZER.fullmatch(path.name) or kept_ending(path.name):
        return True
    if _BESIDE_A_TOKENIZER.fullmatch(path.name):
        return any(path.with_name(name).is_file() for name in {DETAILS_FILE, _PARTNERS.get(path.name, DETAILS_FILE)})
    if path.name == _DATASET_STATE or (path.suffix == ".arrow" and path.name.startswith("cache-")):
        return path.with_name(_DATASET_INFO).is_file()  # A dataset's `map` and `filter` leave their results there.
    return False


def _stale_shards(paths: Sequence[Path]) -> set[Path]:
    """Return the shards that an earlier `save_to_disk` left beside those it now lists. Refuse one that is missing."""
    stale = set()
    shards = [path for path in paths if path.suffix == ".arrow"]
    for folder in dict.fromkeys(path.parent for path in shards):
        state = folder / _DATASET_STATE
        if not state.is_file() or not (folder / _DATASET_INFO).is_file():
            continue
        with parsing(state):
            listed = {folder / entry["filename"] for entry in json.loads(state.read_bytes())["_data_files"]}
        for path in sorted(listed):
            if not path.is_file():
                raise FileNotFoundError(f"{state} lists {path.name}, which is missing; copy the dataset again")
        stale |= {path for path in shards if path.parent == folder} - listed
    return stale


def _evaluation_splits(paths: Sequence[Path], named: Collection[Path]) -> set[Path]:
    """Return the files of a dataset's test and validation splits, if its training split is among the paths too.

    `save_to_disk` gives each split of a `DatasetDict` a folder, and the hub puts its name before each shard's number.
    A split whose folder is `named` is wanted.
    """
    splits: dict[Path, tuple[Path, str]] = {}
    dataset_dicts = {folder for folder in {path.parent.parent for path in paths} if (folder / _DATASET_DICT).is_file()}
    for path in paths:
        if shard := _SHARD_OF_SPLIT.match(path.name):
            splits[path] = path.parent, shard[1]
        elif path.parent.parent in dataset_dicts and path.parent not in named:
            splits[path] = path.parent.parent, path.parent.name
    trainable = {dataset for dataset, split in splits.values() if is_training_split(split)}
    return {path for path, (dataset, split) in splits.items() if dataset in trainable and is_evaluation_split(split)}


def is_training_split(name: str) -> bool:
    return name.partition("_")[0] == "train"


def is_evaluation_split(name: str) -> bool:
    return bool(_EVALUATION_SPLIT.fullmatch(name))


def paperwork(files: Sequence[File]) -> set[Path]:
    """Return a README, a licence, a loading script and their like, if most of the rest is shards and not plain."""
    shards = {file.path for file in files if file.layout != "plain" or compression_of(file.path)}
    others = {file.path for file in files} - shards
    papers = {path for path in others if _PAPERWORK.fullmatch(path.name) or path.name == f"{path.parent.name}.py"}
    rest = others - papers if len(papers) <= _MAX_PAPERS else others  # So many notices may be the corpus itself.
    return papers if papers and n_bytes(shards) > n_bytes(rest) else set()


def refuse_broken_links(paths: Sequence[Path]) -> None:
    """Refuse a link that leads nowhere. It stands for a file that was never fetched, as in a cache or git-annex."""
    broken = [path for path in paths if not is_hidden(path) and may_be_text(path) and not path.exists()]
    if broken:
        raise FileNotFoundError(
            f"the corpus has links that lead nowhere: {describe_files(broken)}. Fetch or remove them, "
            "or give the other files as a list"
        )


def warn_of_unread(unread: Sequence[Path], read: Sequence[Path]) -> None:
    """Warn if most of the bytes are in files that hold no text that we can read."""
    unread = [path for path in unread if not is_hidden(path) and path.is_file()]
    if unread and n_bytes(unread) > n_bytes(read):
        unread.sort(key=lambda path: path.stat().st_size, reverse=True)
        warn(
            f"most of the bytes that were found are passed over: {n_bytes(unread):,} in {describe_files(unread)}, "
            f"against {n_bytes(read):,} read from {describe_files(read)}. Give a file by its name to learn why"
        )
