"""Several tokenizers on equal terms: sweeps of settings, their metrics and overlap, superwords, and sharing."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from itertools import product
from numbers import Number
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from workbench.actions.episodes import Episodes
from workbench.analysis.actions import errors, errors_in_bounds, fit_settings
from workbench.analysis.bigrams import bits_per_byte
from workbench.analysis.groups import by_group, gini
from workbench.analysis.inputs import Actions, Corpus, by_robot, has_documents, is_blank, is_shared
from workbench.analysis.metrics import summary
from workbench.analysis.suitability import why_incomparable
from workbench.analysis.usage import before_superwords, measure, rates
from workbench.core.tokenizer import Tokenizer
from workbench.schemes import scheme_named
from workbench.support.checks import reusable, whole_number
from workbench.support.messages import Setting, collecting_warnings
from workbench.support.progress import tracked
from workbench.support.threads import map_on
from workbench.text.bpe.trainer import BPETask
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.training import make_trainer

if TYPE_CHECKING:
    from workbench.actions.sharing import SharedTokenizer
    from workbench.actions.tokenizer import ActionTokenizer

_USUAL_TRANSITIONS = (0.2, 0.4, 0.6, 0.8, 0.9)  # shares of the merges


def sweep(
    corpus: Corpus,
    grid: Mapping[str, Sequence[object]],
    *,
    vocab_size: int,
    executor: Executor | None = None,
    **settings: object,
) -> dict[str, Tokenizer]:
    """Train a tokenizer for each combination in `grid`, such as `{"split": ["gpt2", "o200k"]}`, and name it.

    The grid may vary any setting of `make_trainer`, `scheme` and `vocab_size` included. `settings` are for all.
    Where schemes vary, each takes the settings that it has. With an `executor`, its workers do the training.

    >>> trained = wb.analysis.sweep(["low lower lowest"], {"split": ["gpt2", None]}, vocab_size=258)
    >>> list(trained)
    ['split=gpt2', 'split=None']
    """
    if any(isinstance(values, str) or len(values) == 0 for values in grid.values()):
        raise ValueError(f"each entry of the grid must be a list of values: {grid!r:.200}")
    corpus = reusable(corpus)
    settings = {key: reusable(value) for key, value in settings.items()}
    grid = {key: list(map(reusable, values)) for key, values in grid.items()}  # An array's items are new each time.
    jobs = {}
    for values in product(*grid.values()):
        chosen = dict(zip(grid, values, strict=True))
        unfit = _unfit_settings(chosen, grid)
        name = ", ".join(f"{key}={_named(value, grid[key])}" for key, value in chosen.items() if key not in unfit)
        own_settings = {key: value for key, value in (settings | chosen).items() if key not in unfit}
        if "superwords_from" in chosen and chosen["superwords_from"] is None:
            own_settings.pop("superwords_sample", None)  # It is meant for the runs that have superwords.
        jobs[name or "trained"] = (corpus, own_settings.pop("vocab_size", vocab_size), own_settings)
    tokenizers = map_on(executor, _train, list(jobs.values()), "Training each setting")
    return dict(zip(jobs, tokenizers, strict=True))


def _unfit_settings(chosen: Mapping[str, object], grid: Mapping[str, Sequence[object]]) -> set[str]:
    """Name the settings that some scheme of the grid has, and the chosen one lacks."""
    if "scheme" not in chosen:
        return set()
    of_any = {name for scheme in grid["scheme"] for name in scheme_named(scheme).option_names}
    return of_any.difference(scheme_named(chosen["scheme"]).option_names)


def _named(value: object, values: Sequence[object]) -> str:
    """Name one of a setting's values. Objects that are spelled alike, as corpora or tokenizers may be, are numbered."""
    name = _spelled(value)
    if isinstance(value, str | Number | list | tuple | dict | None):
        return name
    alike = [id(each) for each in values if _spelled(each) == name]
    return name if len(alike) == 1 else f"{name} {alike.index(id(value)) + 1}"


def _spelled(value: object) -> str:
    return "parallel" if has_documents(value) else str(value)


def _train(corpus: Corpus, vocab_size: int, settings: Mapping[str, Any]) -> Tokenizer:
    return make_trainer(corpus, planned_vocab_size=vocab_size, **settings).train(vocab_size).tokenizer()


def compare(
    tokenizers: Mapping[str, Tokenizer], corpus: Corpus, *, training: TextCorpus | Iterable[str] | None = None
) -> pd.DataFrame:
    """Return the `summary` of each named tokenizer on the same corpus, a row each.

    Given the `training` text from which that corpus was held out, it has `bits_per_byte` too.
    If the corpus has parallel groups, `worst_served`, `dearest_over_cheapest` and `gini` say how evenly they pay.
    A tokenizer that is for other data has no figures, and the column `incomparable` says why. Another robot's is one:
    it has other dimensions, clips over 5% of one, or has an RMS error of over a quarter of the recording's standard
    deviation. To take the dimensions by position whatever their names, pass plain arrays. `summary` measures any.

    >>> trainer = wb.TextTrainer(["low lower lowest"]).train(258)
    >>> tokenizers = {"bytes": trainer.tokenizer(0), "trained": trainer.tokenizer()}
    >>> wb.analysis.compare(tokenizers, ["low"])[["name", "vocab_size", "n_tokens"]]
          name  vocab_size  n_tokens
    0    bytes         256         3
    1  trained         258         1
    """
    corpus = reusable(corpus)
    if training is not None:
        corpus, training = as_corpus(corpus), as_corpus(training)
    rows = []
    for name, tokenizer in tokenizers.items():
        row: dict[str, object] = {"name": name, "scheme": tokenizer.scheme}
        if cause := why_incomparable(tokenizer, corpus):
            rows.append(row | {"incomparable": cause})
            continue
        for metric, value in summary(tokenizer, corpus).items():
            row[metric] = value
            if metric == "bytes_per_token" and training is not None:
                row["bits_per_byte"] = bits_per_byte(tokenizer, training, as_corpus(corpus))
        if has_documents(corpus) and corpus.parallel_groups:
            groups = by_group(tokenizer, corpus)
            worst, parity = groups.iloc[0][["group", "parity"]]
            row |= {"worst_served": worst, "dearest_over_cheapest": parity, "gini": gini(groups["parity"])}
        rows.append(row)
    return pd.DataFrame(rows)


def overlap(tokenizers: Mapping[str, Tokenizer]) -> pd.DataFrame:
    """Return the share of each row's tokens that each column has too, special tokens aside.

    >>> trainer = wb.TextTrainer(wb.load_sample()).train(512)
    >>> wb.analysis.overlap({"bytes": trainer.tokenizer(0), "trained": trainer.tokenizer()})
             bytes  trained
    bytes      1.0      1.0
    trained    0.5      1.0
    """
    vocabularies = [tokenizer.vocabulary for tokenizer in tokenizers.values()]
    token_sets = [set(map(each.identity, each.ordinary_ids.tolist())) for each in vocabularies]
    shares = [[len(own & other) / len(own) for other in token_sets] for own in token_sets]
    return pd.DataFrame(shares, index=list(tokenizers), columns=list(tokenizers))


def transitions(
    training: TextCorpus | Iterable[str],
    held_out: TextCorpus | Iterable[str],
    *,
    vocab_size: int,
    superwords_from: Iterable[int] | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Measure compression and `bits_per_byte` at `vocab_size`, for each of `superwords_from` or for five of ours.

    The last row, whose transition is `vocab_size`, is plain BPE, and `saving` is the share of its tokens that a row
    saves. `settings` are those of `make_trainer`. The pieces are counted and the first phase is chosen only once.

    >>> text = ["to be or not to be"] * 2
    >>> wb.analysis.transitions(text, text, vocab_size=263, superwords_from=[259])[["superwords_from", "n_tokens"]]
       superwords_from  n_tokens
    0              259        14
    1              263        16
    """
    training, held_out = as_corpus(training), as_corpus(held_out)
    if is_blank(held_out):
        raise ValueError("the held-out corpus is empty: there is nothing to measure")
    trainer = make_trainer(training, superwords_from=vocab_size, **settings)
    task = cast(BPETask, trainer.run_history.task)
    least = task.initial_vocab_size
    if superwords_from is None:
        superwords_from = [least + round(share * (vocab_size - least)) for share in _USUAL_TRANSITIONS]
    sizes = {whole_number(Setting("superwords_from"), size, least, vocab_size) for size in superwords_from}

    trained = trainer.train(vocab_size).tokenizer()
    plain = before_superwords(trained) or trained  # A run that has no pair left turns early.
    n_word_merges = plain.n_merges - (task.n_base_merges or 0)
    rows = [_transition_row(vocab_size, plain, training, held_out)]
    for size in tracked(sorted(sizes - {vocab_size}, reverse=True), "Training each transition", " runs"):
        trainer.rewind(min(size - least, n_word_merges))  # Each run keeps a part of the first phase of the one before.
        trainer.run_history.change_task(task.turning_at(size))
        rows.insert(0, _transition_row(size, trainer.train(vocab_size).tokenizer(), training, held_out))
    table = pd.DataFrame(rows)
    return table.assign(saving=1 - table["n_tokens"] / table["n_tokens"].iloc[-1])


def _transition_row(size: int, tokenizer: Tokenizer, training: TextCorpus, held_out: TextCorpus) -> dict[str, float]:
    usage = tokenizer.encoder.usage(held_out)
    return {
        "superwords_from": size,
        "vocab_size": tokenizer.vocab_size,
        "n_tokens": usage.n_tokens,
        "bytes_per_token": usage.n_atoms / usage.n_tokens,
        "bits_per_byte": bits_per_byte(tokenizer, training, held_out),
    }


def sharing_costs(
    shared: "SharedTokenizer",
    training: Mapping[str, Actions],
    measured: Mapping[str, Actions],
    *,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Return a row per `robot` of `measured`: its tokens and errors, against a vocabulary of its own.

    That is trained here, on the robot's part of `training`, with the same size and settings. `growth` is the share of
    tokens that sharing adds, and `own_vocab_size` is smaller where the robot's own data ran out of pairs.

    >>> arm = wb.load_sample("actions")
    >>> shared = wb.make_trainer({"arm": arm}, "tube").train(200).tokenizer()
    >>> wb.analysis.sharing_costs(shared, {"arm": arm}, {"arm": arm})[["robot", "growth"]]
      robot  growth
    0   arm     0.0
    """
    if not is_shared(shared):
        raise TypeError(f"sharing_costs needs a SharedTokenizer, not {shared!r:.60}")
    recordings = {name: episodes for name, _, episodes in by_robot(shared, training)}
    robots = by_robot(shared, measured)
    jobs = []
    for name, tokenizer, episodes in robots:
        if name not in recordings:
            raise ValueError(f"robot {name!r} is measured, but training has only {', '.join(recordings)}")
        settings = fit_settings(tokenizer.quantizer)
        if "lookahead" in scheme_named(shared.scheme).option_names:
            settings["lookahead"] = shared.serializer.lookahead
        jobs.append((recordings[name], episodes, shared.scheme, shared.vocab_size, settings))
    outcomes = map_on(executor, _train_alone, jobs, "Training each robot alone")
    return pd.DataFrame([_sharing_row(*robot, *alone) for robot, alone in zip(robots, outcomes, strict=True)])


def _train_alone(
    training: Episodes, measured: Episodes, scheme: str, vocab_size: int, settings: Mapping[str, Any]
) -> tuple[int, int]:
    """Train one robot's own vocabulary. Return the size that it reached, and its tokens on the measured episodes."""
    with collecting_warnings():  # The shared fit has given these warnings, and the table shows a size that falls short.
        trainer = make_trainer(training, scheme, planned_vocab_size=vocab_size, **settings)
        tokenizer = trainer.train(max(vocab_size, trainer.vocab_size)).tokenizer()
    return tokenizer.vocab_size, tokenizer.encoder.usage(measured).n_tokens


def _sharing_row(
    name: str, tokenizer: "ActionTokenizer", episodes: Episodes, own_vocab_size: int, n_own_tokens: int
) -> dict[str, object]:
    usage = measure(tokenizer, episodes).usage
    by_dimension = errors(tokenizer, episodes)
    return {
        "robot": name,
        "n_dimensions": len(by_dimension),
        **rates(usage.n_tokens, usage.n_atoms, usage.n_steps, episodes),
        **errors_in_bounds(by_dimension),
        "own_vocab_size": own_vocab_size,
        "own_tokens_per_step": n_own_tokens / usage.n_steps,
        "growth": usage.n_tokens / n_own_tokens - 1,
    }
