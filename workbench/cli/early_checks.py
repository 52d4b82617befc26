"""What would otherwise fail only once the work is done, or with a poorer message."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import workbench
from workbench.actions.formats import PROCESSOR
from workbench.cli.flags import either
from workbench.files.saving import check_writable
from workbench.options import BASE, NEEDS_START, SPECIAL_TOKENS
from workbench.schemes import Scheme, scheme_named, schemes_for

if TYPE_CHECKING:
    from workbench import BPETokenizer

_BEYOND_ASCII = "éé"


def checked_scheme(
    corpus: Iterable[str], name: str | None, out: str, format: str | None, options: Mapping[str, Any]
) -> Scheme:
    """The one that is named, or else that of the base, or else the default. Of `options`, the base must be open."""
    from workbench.runs.reading import refuse_recordings

    base = options.get(BASE.name)
    scheme = scheme_named(name or (base.scheme if base else schemes_for("text")[0].name))
    check_out(out)
    refuse_recordings(corpus, scheme)
    if base is not None:
        _check_base(base, options.get(SPECIAL_TOKENS.name, ()))
    elif "old_corpus" in options:
        raise ValueError("--old-corpus tells what an extension changes, so it needs --base")
    if format is not None:
        _check_format(scheme, format, base)
    if format == PROCESSOR.name:
        _check_does_without_start(scheme, options)
    return scheme


def check_out(folder: str) -> None:
    if not folder:
        raise ValueError("--out is empty; give a folder, or . for this one")
    check_writable(Path(folder), ["bpe.json", "workbench.json"])


def check_robot_flags(
    scheme: Scheme, format: str | None, rate: float | None, are_several: bool, own: Sequence[str]
) -> None:
    if scheme.domain != "actions" and (are_several or rate is not None):
        names = either([each.name for each in schemes_for("actions")])
        raise ValueError(f"--robots and --resample are for recordings; give --scheme {names}")
    if own and not are_several:
        raise ValueError("--robot-setting is for one of several robots, so it needs --robots")
    if are_several and format is not None:
        raise ValueError("an export holds one robot; train first, then use `bpe-workbench edit --robot NAME --format`")


def _check_base(base: "BPETokenizer", special_tokens: Iterable[str]) -> None:
    if BASE not in scheme_named(base.scheme).options:
        raise ValueError(f"--base is a {base.scheme} tokenizer, and only BPE of text can be extended")
    for token in special_tokens:
        if token not in base.special_tokens:
            raise ValueError(
                f"an extension keeps the special tokens of its base; "
                f"add {token!r:.60} before or after, with `bpe-workbench edit --add-special-token`"
            )


def _check_format(scheme: Scheme, format: str, base: "BPETokenizer | None") -> None:
    names = _dependable_formats(scheme, base)
    if format not in names:
        remedy = f"choose one of {', '.join(names)}" if names else "it has none"
        subject = f"the scheme {scheme.name}" if base is None else "an extension of this tokenizer"
        raise ValueError(f"{subject} has no format {format!r}; {remedy}")


def _check_does_without_start(scheme: Scheme, options: Mapping[str, Any]) -> None:
    """With stated orders or deltas, only the fitted quantizer can tell."""
    needs_start = NEEDS_START in scheme.options and options.get(NEEDS_START.name, True)
    if needs_start and not {"order", "deltas"} & set(options):
        raise ValueError("--format processor is for chunks that stand alone; add --no-needs-start")


def _dependable_formats(scheme: Scheme, base: "BPETokenizer | None") -> list[str]:
    """Those that hold the scheme's tokenizers whatever the corpus.

    Some hold a text scheme only while it meets nothing but ASCII. One step on other text shows which.
    """
    names = list(scheme.formats)
    if scheme.domain != "text" or len(names) < 2:
        return names
    rehearsal = workbench.make_trainer([_BEYOND_ASCII], scheme.name, base=base)
    rehearsal.step()
    working = rehearsal.tokenizer().export_formats
    return [name for name in names if name in working]
