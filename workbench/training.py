"""Starting a run of any scheme by its name, and going on from a saved one."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, cast, overload

from workbench.core.run import Run
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.files.finding import Location
from workbench.loading import load_tokenizer
from workbench.schemes import FAST_PLUS, scheme_named, schemes_for
from workbench.support.messages import ConfigError, InputError, Setting

if TYPE_CHECKING:
    from workbench import (
        ActionTrainer,
        Episodes,
        LongestMatchTrainer,
        PieceCounts,
        SharedTrainer,
        TextCorpus,
        TextTrainer,
    )


@overload
def make_trainer(
    corpus: "Episodes", scheme: str | None = None, *, planned_vocab_size: int | None = None, **settings: Any
) -> "ActionTrainer": ...
@overload
def make_trainer(  # type: ignore[overload-overlap]  # a mapping is an iterable of texts too
    corpus: Mapping[str, "Episodes"],
    scheme: str | None = None,
    *,
    planned_vocab_size: int | None = None,
    **settings: Any,
) -> "SharedTrainer": ...
@overload
def make_trainer(
    corpus: "TextCorpus | PieceCounts | Iterable[str]",
    scheme: Literal["byte", "char"] | None = None,
    *,
    planned_vocab_size: int | None = None,
    **settings: Any,
) -> "TextTrainer": ...
@overload
def make_trainer(
    corpus: "TextCorpus | Iterable[str]",
    scheme: Literal["longest_match"],
    *,
    planned_vocab_size: int | None = None,
    **settings: Any,
) -> "LongestMatchTrainer": ...
@overload
def make_trainer(
    corpus: object, scheme: str | None = None, *, planned_vocab_size: int | None = None, **settings: Any
) -> Trainer[Any]: ...
def make_trainer(
    corpus: object, scheme: str | None = None, *, planned_vocab_size: int | None = None, **settings: Any
) -> Trainer[Any]:
    """A trainer for any scheme: "byte" for text and "set_bpe" for episodes, unless told.

    The others are "char" and "longest_match" for text, and "tube", "bpe" and "fast" for actions. `settings` are those
    of the scheme's trainer and of its quantizer's `fit`. Set-BPE turns temporal halfway to `planned_vocab_size`,
    which by default is the size that the first `train` asks for.

    Actions are `Episodes`, an array `[chunks, steps, dimensions]`, or a mapping of recordings by robot, which then
    share one vocabulary. A setting of their quantizers may be a mapping by robot too.

    >>> wb.make_trainer(["low lower lowest"], "char", split=None).train(260).tokenizer().scheme
    'char'
    >>> wb.make_trainer(wb.load_sample("actions"), max_error=0.01).tokenizer().scheme
    'set_bpe'
    """
    domain = _domain_of(corpus)
    base_scheme = getattr(settings.get("base"), "scheme", None)
    chosen = scheme_named(scheme or base_scheme or schemes_for(domain or "text")[0].name)
    if chosen is FAST_PLUS:
        raise ValueError('FAST+ is opened with load_tokenizer, and never trained; the scheme "fast" trains one like it')
    for name in settings:
        if name not in chosen.option_names:
            known = [part for option in chosen.option_names for part in (", ", Setting(option))]
            raise InputError(f"the scheme {chosen.name} has no setting ", Setting(name), "; it has ", *known[1:])
    if domain not in (None, chosen.domain):
        raise ValueError(f"the scheme {chosen.name} cannot train on {corpus!r:.100}")
    return chosen.task.make_trainer(chosen.name, corpus, planned_vocab_size, **settings)


def _domain_of(corpus: object) -> str | None:
    """Return "text" or "actions", or None where only the scheme can tell."""
    if isinstance(corpus, Mapping) and corpus and all(_domain_of(each) == "actions" for each in corpus.values()):
        return "actions"
    if getattr(corpus, "ndim", None) == 3:
        return "actions"
    return getattr(type(corpus), "domain", None)  # The class is asked, as a table may have such a column.


def resume(saved: Tokenizer | Location, corpus: object, *, balance: object = None) -> Trainer[Any]:
    """A trainer where a run stopped, with its settings and steering. `saved` is a tokenizer or its folder.

    The corpus must be the one that the run had; its fingerprint is checked. If that was the training part of a
    `hold_out`, pass that part. The error for any other corpus gives the call that made it.

    A saved run holds no text, so one that was balanced on a parallel corpus of its own takes that again as `balance`.

    >>> corpus = ["low lower lowest"]
    >>> _ = wb.TextTrainer(corpus).train(258).tokenizer().save_pretrained("run")
    >>> wb.resume("run", corpus).train(260).n_merges
    4
    """
    tokenizer = saved if isinstance(saved, Tokenizer) else load_tokenizer(saved)
    if tokenizer.run is None:
        remedy = "to train on from it, use TextTrainer(corpus, base=tokenizer)"
        if tokenizer.domain != "text":
            remedy = "start a new one with make_trainer"
        raise ValueError(f"this tokenizer holds no training run; {remedy}")
    scheme = scheme_named(tokenizer.scheme)
    if _domain_of(corpus) not in (None, scheme.domain):
        raise ValueError(f"a run of the scheme {scheme.name} cannot resume on {corpus!r:.100}")
    unknown = tokenizer.run.settings.keys() - scheme.option_names
    if unknown:
        raise ConfigError(f"the saved run has settings that its scheme lacks: {', '.join(sorted(unknown))}")
    if balance is not None and "balance" not in tokenizer.run.settings:
        raise InputError("this run is not balanced; leave out ", Setting("balance", ...))
    given = {} if balance is None else {"balance": balance}
    return scheme.task.resume(tokenizer, tokenizer.run, corpus, **given)


def restore_text_trainer(tokenizer: Tokenizer, corpus: object, parallel: list[object] | None) -> Trainer[Any]:
    """Resume a pickled trainer of text BPE. The pickle holds the counts of any parallel text beside the tokenizer."""
    run = cast(Run, tokenizer.run)
    if parallel:
        run = replace(run, extras={**run.extras, "parallel": parallel})
    return scheme_named(tokenizer.scheme).task.resume(tokenizer, run, corpus)
