"""Several tokenizers, trained and judged on equal terms."""

from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from itertools import product
from numbers import Number
from typing import Any

import pandas as pd

from workbench.analysis.domains import Corpus, has_documents
from workbench.analysis.groups import by_group, gini, parallel_groups
from workbench.analysis.metrics import summary
from workbench.core.tokenizer import Tokenizer
from workbench.schemes import scheme_named
from workbench.support.checks import reusable
from workbench.support.threads import map_on
from workbench.training import make_trainer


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
    for values in grid.values():
        if isinstance(values, str) or len(values) == 0:
            raise ValueError(f"each entry of the grid must be a list of values: {grid!r:.200}")
    options_of_any: set[str] = set()
    for scheme in grid.get("scheme", ()):
        options_of_any.update(scheme_named(scheme).option_names)

    jobs = {}
    settings = {key: reusable(value) for key, value in settings.items()}
    grid = {key: list(map(reusable, values)) for key, values in grid.items()}  # an array's items are new each time
    for values in product(*grid.values()):
        chosen = dict(zip(grid, values, strict=True))
        foreign = set()
        if "scheme" in chosen:
            foreign = options_of_any.difference(scheme_named(chosen["scheme"]).option_names)
        name = ", ".join(f"{key}={_named(value, grid[key])}" for key, value in chosen.items() if key not in foreign)
        own_settings = {key: value for key, value in (settings | chosen).items() if key not in foreign}
        if "superwords_from" in chosen and chosen["superwords_from"] is None:
            own_settings.pop("superwords_sample", None)  # which is for the others
        jobs[name or "trained"] = (corpus, vocab_size, own_settings)
    tokenizers = map_on(executor, _train, list(jobs.values()), "Training each setting")
    return dict(zip(jobs, tokenizers, strict=True))


def _named(value: object, values: Sequence[object]) -> str:
    """Objects that are spelled alike, as corpora and tokenizers may be, are numbered."""
    name = _spelled(value)
    if isinstance(value, str | Number | list | tuple | dict | None):
        return name
    alike = [id(each) for each in values if _spelled(each) == name]
    return name if len(alike) == 1 else f"{name} {alike.index(id(value)) + 1}"


def _spelled(value: object) -> str:
    return "parallel" if has_documents(value) else str(value)


def _train(corpus: Corpus, vocab_size: int, settings: Mapping[str, Any]) -> Tokenizer:
    settings = dict(settings)
    vocab_size = settings.pop("vocab_size", vocab_size)
    trainer = make_trainer(corpus, planned_vocab_size=vocab_size, **settings)
    return trainer.train(vocab_size).tokenizer()


def compare(tokenizers: Mapping[str, Tokenizer], corpus: Corpus) -> pd.DataFrame:
    """The `summary` of each named tokenizer on the same corpus, a row each.

    If the corpus has parallel groups, `worst_served`, `dearest_over_cheapest` and `gini` say how evenly they pay.

    >>> trainer = wb.TextTrainer(["low lower lowest"]).train(258)
    >>> tokenizers = {"bytes": trainer.tokenizer(0), "trained": trainer.tokenizer()}
    >>> wb.analysis.compare(tokenizers, ["low"])[["name", "vocab_size", "n_tokens"]]
          name  vocab_size  n_tokens
    0    bytes         256         3
    1  trained         258         1
    """
    rows = []
    for name, tokenizer in tokenizers.items():
        metrics = summary(tokenizer, corpus)
        rows.append({"name": name, "scheme": tokenizer.scheme, **metrics, **_evenness(tokenizer, corpus)})
    return pd.DataFrame(rows)


def _evenness(tokenizer: Tokenizer, corpus: Corpus) -> dict[str, object]:
    if not has_documents(corpus) or not parallel_groups(corpus):
        return {}
    groups = by_group(tokenizer, corpus)
    worst = groups.iloc[0]
    return {"worst_served": worst["group"], "dearest_over_cheapest": worst["parity"], "gini": gini(groups["parity"])}


def overlap(tokenizers: Mapping[str, Tokenizer]) -> pd.DataFrame:
    """The share of each row's tokens that each column has too, special tokens aside.

    >>> trainer = wb.TextTrainer(wb.load_sample()).train(512)
    >>> wb.analysis.overlap({"bytes": trainer.tokenizer(0), "trained": trainer.tokenizer()})
             bytes  trained
    bytes      1.0      1.0
    trained    0.5      1.0
    """
    token_sets = [_token_set(tokenizer) for tokenizer in tokenizers.values()]
    shares = []
    for own in token_sets:
        shares.append([len(own & other) / len(own) for other in token_sets])
    return pd.DataFrame(shares, index=list(tokenizers), columns=list(tokenizers))


def _token_set(tokenizer: Tokenizer) -> set[Hashable]:
    vocabulary = tokenizer.vocabulary
    return {vocabulary.identity(id) for id in vocabulary.ordinary_ids.tolist()}
