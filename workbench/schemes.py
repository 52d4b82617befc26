"""Choosing a trainer by its scheme's name, and going on from a saved run."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.actions.episodes import Episodes, as_episodes
from workbench.actions.quantizers.fast import FastQuantizer
from workbench.actions.quantizers.levels import Quantizer
from workbench.actions.readers import load_actions
from workbench.actions.readers.lerobot import INFO_FILE
from workbench.actions.serializers.base import Serializer
from workbench.actions.tokenizer import ActionTokenizer
from workbench.actions.trainers.on_cells import FlatBPETrainer, SetBPETrainer
from workbench.actions.trainers.on_episodes import ACTION_SCHEMES, ActionTrainer
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.files.opening import kind_of
from workbench.loading import load_tokenizer
from workbench.support.checks import ConfigError, one_of
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.bpe.trainer import TextTrainer
from workbench.text.corpus.documents import TextCorpus, load_text
from workbench.text.longest_match.tokenizer import LongestMatchTokenizer, LongestMatchTrainer
from workbench.text.pieces.counting import PieceCounts

_TEXT = ("split", "special_tokens", "ties", "min_frequency", "max_token_bytes", "base")
_QUANTIZER = ("max_error", "order", "horizon")
SETTINGS = {
    "byte": _TEXT,
    "char": _TEXT,
    "longest_match": ("word_level",),
    "set_bpe": (*_QUANTIZER, "lookahead", "spatial_vocab_size"),
    "bpe": (*_QUANTIZER, "lookahead"),
    "fast": ("scale", "order", "horizon"),
}
EXPORT_FORMATS = {
    "byte": BPETokenizer.export_formats,
    "char": ("uni",),
    "longest_match": LongestMatchTokenizer.export_formats,
    "set_bpe": ("actioncodec2",),
    "bpe": ("actioncodec2",),
    "fast": (),
}


def make_trainer(
    corpus: Any, scheme: str | None = None, *, planned_vocab_size: int = 4096, **settings: Any
) -> Trainer[Any]:
    """A trainer for any scheme: "byte" for text and "set_bpe" for episodes, unless told.

    `settings` are those of the scheme's trainer and of its quantizer's `fit`.
    """
    scheme = scheme or getattr(settings.get("base"), "scheme", None)
    scheme = one_of("scheme", scheme or ("set_bpe" if isinstance(corpus, Episodes) else "byte"), SETTINGS)
    for name in settings.keys() - SETTINGS[scheme]:
        raise ValueError(f"the scheme {scheme} has no setting {name!r}; it has {', '.join(SETTINGS[scheme])}")
    if isinstance(corpus, TextCorpus | PieceCounts if scheme in ACTION_SCHEMES else Episodes):
        raise ValueError(f"the scheme {scheme} cannot train on {corpus!r:.100}")
    if scheme == "longest_match":
        return LongestMatchTrainer(corpus, **settings)
    if scheme not in ACTION_SCHEMES:
        return TextTrainer(corpus, unit=scheme, **settings)
    episodes, fitting = (
        as_episodes(corpus),
        {name: settings.pop(name) for name in (*_QUANTIZER, "scale") if name in settings},
    )
    quantizer = (FastQuantizer if scheme == "fast" else Quantizer).fit(episodes, **fitting)
    return ActionTrainer(episodes, quantizer, scheme, planned_vocab_size=planned_vocab_size, **settings)


def refuse_recordings(sources: list[str]) -> None:
    """For a text scheme, which would only complain of their columns."""
    for source in sources:
        if Path(source, INFO_FILE).is_file():
            raise ValueError(f"{source} is a robot recording; choose one of the schemes {', '.join(ACTION_SCHEMES)}")


def load_corpus(sources: list[str], scheme: str, **options: Any) -> Any:
    """What a scheme trains on: episodes, saved piece counts, or text."""
    load: Callable[..., Any] = load_actions if one_of("scheme", scheme, SETTINGS) in ACTION_SCHEMES else load_text
    for name in options.keys() - inspect.signature(load).parameters.keys():
        raise ValueError(f"{name} does not apply to the scheme {scheme}")
    if load is load_text:
        if sources and all(kind_of(Path(source)) == ".npz" for source in sources):
            return sum(map(PieceCounts.load, sources))
        refuse_recordings(sources)
    return load(sources[0] if len(sources) == 1 else sources, **options)


def resume(saved: Any, corpus: Any) -> Trainer[Any]:
    """A trainer where a run stopped, with its settings and steering. `saved` is a tokenizer or its folder.

    The corpus must be the one that the run had; its fingerprint is checked.
    """
    tokenizer = saved if isinstance(saved, Tokenizer) else load_tokenizer(saved)
    if (run := tokenizer._run) is None:
        raise ValueError(
            "this tokenizer holds no training run; to train on from it, use TextTrainer(corpus, base=tokenizer)"
        )
    if unknown := run.settings.keys() - {*SETTINGS[tokenizer.scheme], "extends"}:
        raise ConfigError(f"the saved run has settings that its scheme lacks: {', '.join(sorted(unknown))}")
    settings, n_base = dict(run.settings), tokenizer.n_merges - run.n_merges
    trainer: Trainer[Any]
    if isinstance(tokenizer, ActionTokenizer):
        shape = {"scheme": tokenizer.scheme, "lookahead": tokenizer.serializer.lookahead}
        trainer = ActionTrainer(corpus, quantizer=tokenizer.quantizer, **shape, **settings)  # type: ignore[arg-type]
    elif isinstance(tokenizer, Serializer):
        kind = SetBPETrainer if tokenizer.scheme == "set_bpe" else FlatBPETrainer
        trainer = kind(corpus, bins=tokenizer.bins, lookahead=tokenizer.lookahead, **settings)
    elif not isinstance(tokenizer, BPETokenizer):
        trainer = LongestMatchTrainer(corpus, **settings)
    elif settings.pop("extends", False):
        trainer = TextTrainer(corpus, base=tokenizer.truncate(n_base), **settings)
    else:
        special_tokens = list(tokenizer.special_tokens)
        trainer = TextTrainer(
            corpus, unit=tokenizer.scheme, split=tokenizer.split, special_tokens=special_tokens, **settings
        )
    trainer._take_over(tokenizer._rules[n_base:], run)
    return trainer
