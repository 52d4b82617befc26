"""One vocabulary for several robots."""

from collections.abc import Mapping
from typing import Any, NoReturn, Self

import numpy as np

from workbench.actions.episodes import Episodes, as_episodes
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.quantizers.saved_form import changed
from workbench.actions.quantizers.sharing import fit_newcomer
from workbench.actions.serializer import Serializer, assembled, saved_form
from workbench.actions.tokenizer import ActionTokenizer
from workbench.actions.vocabulary import ActionVocabulary
from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.core.tokenizer import Tokenizer
from workbench.core.vocabulary import Encoder, Usage
from workbench.support.checks import one_of


def as_recordings(corpus: object) -> dict[str, Episodes]:
    """By robot."""
    if not isinstance(corpus, Mapping) or not corpus:
        raise ValueError(f"several robots take a mapping from their names to their episodes, not {corpus!r:.60}")
    recordings = {}
    for name, episodes in corpus.items():
        if not isinstance(name, str) or not name:
            raise ValueError(f"a robot's name must be a text, not {name!r:.60}")
        try:
            recordings[name] = as_episodes(episodes)
        except ValueError as error:
            raise ValueError(f"robot {name!r}, {error}") from None
    return recordings


def _refuse_chunks() -> NoReturn:
    raise ValueError("a shared vocabulary does not know whose chunk this is; take for_robot(name) first")


class _SharedEncoder(Encoder):
    def __init__(self, vocabulary: ActionVocabulary, members: Mapping[str, ActionTokenizer]) -> None:
        self.vocabulary = vocabulary
        self._members = members
        self._any = next(iter(members.values())).encoder
        self.is_nested = self._any.is_nested

    def usage(self, corpus: object) -> Usage:
        usages = [
            self._members[one_of("robot", name, self._members)].encoder.usage(episodes)
            for name, episodes in as_recordings(corpus).items()
        ]
        counts, *totals = zip(*usages, strict=True)
        return Usage(np.sum(counts, axis=0), *map(sum, totals))

    def sample_ids(self, sample: object) -> NoReturn:
        _refuse_chunks()

    def _find_unreachable(self) -> list[int]:
        return self._any.unreachable


class SharedTokenizer(Tokenizer):
    """One vocabulary, and a quantizer for each of its `robots`. `for_robot` gives the tokenizer that encodes.

    Made by `make_trainer` from a mapping of recordings; its constructor is not public.

    >>> arm = wb.load_sample("actions")
    >>> wrist = wb.load_actions([episode[:, :2] for episode in arm], fps=arm.fps)
    >>> shared = wb.make_trainer({"arm": arm, "wrist": wrist}, "tube").train(300).tokenizer()
    >>> shared.robots
    ('arm', 'wrist')
    """

    domain = "robots"
    vocabulary: ActionVocabulary

    def __init__(self, quantizers: Mapping[str, BaseQuantizer], serializer: Serializer) -> None:
        self.robots = tuple(quantizers)
        self.serializer = serializer
        self.run = serializer.run
        self._quantizers = dict(quantizers)
        self._runless = assembled(type(serializer), serializer.vocabulary, None)  # one robot cannot resume the run
        self._members = {name: ActionTokenizer(quantizer, self._runless) for name, quantizer in quantizers.items()}
        self.scheme = self._members[self.robots[0]].scheme
        widest = max(quantizers.values(), key=lambda quantizer: len(quantizer.names))
        self.vocabulary = ActionVocabulary(serializer.vocabulary, changed(widest, names=None).grid)
        self.encoder = _SharedEncoder(self.vocabulary, self._members)

    def for_robot(self, robot: str | Episodes, **settings: Any) -> ActionTokenizer:
        """An ordinary tokenizer with the shared ids. Its masks allow only what this robot can decode.

        `robot` is one of `robots`, or else the episodes of a robot that was not trained on. Those are fitted with
        `settings`, such as `max_error` or `angles`, and by default with the first robot's horizon. It needs a start
        only if the others do.

        >>> arm = wb.load_sample("actions")
        >>> shared = wb.make_trainer({"arm": arm}, "tube").train(300).tokenizer()
        >>> shared.for_robot("arm")
        <ActionTokenizer: tube, 300 tokens, 170 merges>
        >>> shared.for_robot(wb.load_actions([arm[0][:, :2]]), max_error=0.01).quantizer.max_error
        (0.01, 0.01)
        """
        if not isinstance(robot, str):
            return ActionTokenizer(fit_newcomer(list(self._quantizers.values()), robot, settings), self._runless)
        if settings:
            raise ValueError(f"the settings of {robot!r} were fixed in training; pass its episodes to fit it anew")
        return self._members[one_of("robot", robot, self.robots)]

    def token_label(self, id: int) -> str:
        """As for one robot, but with the dimensions numbered.

        >>> wb.make_trainer({"arm": wb.load_sample("actions")}, "tube").tokenizer().token_label(65)
        '+1'
        """
        return self.vocabulary.labels([self.serializer.vocabulary.checked_id(id)])[0]

    def tokenize(self, sample: object, /) -> NoReturn:
        """Refused, since a chunk is some robot's: see `for_robot`.

        >>> wb.make_trainer({"arm": wb.load_sample("actions")}, "tube").tokenizer().tokenize([[0.0]])
        Traceback (most recent call last):
        ValueError: a shared vocabulary does not know whose chunk this is; take for_robot(name) first
        """
        _refuse_chunks()

    def export(self, directory: object, format: str) -> NoReturn:
        """Refused, since other libraries take one robot's tokenizer: see `for_robot`.

        >>> wb.make_trainer({"arm": wb.load_sample("actions")}, "tube").tokenizer().export("out", "processor")
        Traceback (most recent call last):
        ValueError: 'processor' holds one robot's tokenizer; export for_robot(name), or use save_pretrained
        """
        raise ValueError(f"{format!r} holds one robot's tokenizer; export for_robot(name), or use save_pretrained")

    def _truncated(self, n_merges: int, run: Run | None) -> Self:
        return type(self)(self._quantizers, self.serializer.truncate(n_merges))

    def _describe(self) -> SavedForm:
        merges, details = saved_form(self.serializer, None)
        robots = {
            name: {"quantizer": quantizer.grid.arguments(), "habits": quantizer.habits.to_json()}
            for name, quantizer in self._quantizers.items()
        }
        return SavedForm(merges, details | {"format_version": 2, "robots": robots})
