"""The grammar that all dialects share. Each says for itself what its escapes, classes and flags mean."""

import re
from abc import ABC, abstractmethod
from typing import NoReturn

from workbench.support.limits import MAX_PATTERN_CHARS, MAX_PATTERN_DEPTH, MAX_PATTERN_RANGES
from workbench.text.split import tree
from workbench.text.split.charsets import Chars, long_folds
from workbench.text.split.tree import Atomic, Capture, Look, Node, Repeat, Sequence

Counts = tuple[int, int | None]

_SIGNS: dict[str, Counts] = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_LOOKS = {"=": (False, False), "!": (False, True), "<=": (True, False), "<!": (True, True)}


class Parser(ABC):
    """Reads one pattern. `flags` holds the letters of those that are on, in the dialect's own sense."""

    def __init__(self, text: str, flags: str = "") -> None:
        self.text = text
        self.at = 0
        self.flags = frozenset(flags)
        self.n_groups = 0
        self.is_in_group = False
        self._keeps_groups = bool(re.search(r"\\[1-9]", text))
        self._depth = 0
        self._n_ranges = 0
        self._folded: dict[int, tuple[Chars, str]] = {}  # by identity, letters that fold fully, and to what

    def parse(self) -> Node:
        if len(self.text) > MAX_PATTERN_CHARS:
            self.refuse(f"has {len(self.text):,} characters, and the limit is {MAX_PATTERN_CHARS:,}")
        root = self.options()
        if self.at < len(self.text):
            self.fail("unbalanced parenthesis")
        if self._folded and any(map(self._spells_long_fold, tree.walk(root))):
            return self.beyond("letters that one character can match when case is ignored, as ß does ss", root)
        return root

    # What a dialect states.

    @abstractmethod
    def skip_blanks(self) -> None:
        """Move past what is there only for the reader."""

    @abstractmethod
    def beyond(self, what: str, *parts: Node) -> Node:
        """Deal with something that the tree cannot express."""

    @abstractmethod
    def char(self, code: int) -> Node:
        """A character that stands for itself."""

    @abstractmethod
    def sign(self, sign: str) -> Node:
        """One of `.`, `^` and `$`."""

    @abstractmethod
    def escape(self) -> Node:
        """After a backslash outside brackets."""

    @abstractmethod
    def brackets(self) -> Node:
        """After the `[` of a class."""

    @abstractmethod
    def extension(self) -> Node | None:
        """After a `(?` that starts no lookaround and no atomic or plain group. None if it only sets flags."""

    @abstractmethod
    def interval(self) -> Counts | None:
        """After a `{`. None if this is no count, and then the place does not matter."""

    @abstractmethod
    def repeated(self, body: Node, counts: Counts, sign: str) -> Node:
        """After the count, which was written as `sign`: reads whether it is lazy or possessive."""

    # Reading.

    def refuse(self, reason: str) -> NoReturn:
        raise ValueError(f"the split pattern {self.text!r:.200} {reason}")

    def fail(self, fault: str) -> NoReturn:
        self.refuse(f"is not a valid regex: {fault} at position {self.at}")

    def take(self) -> str:
        if self.at >= len(self.text):
            self.fail("unexpected end")
        self.at += 1
        return self.text[self.at - 1]

    def took(self, wanted: str) -> bool:
        is_there = self.text.startswith(wanted, self.at)
        if is_there:
            self.at += len(wanted)
        return is_there

    def read(self, shape: str) -> re.Match[str] | None:
        found = re.compile(shape, re.DOTALL).match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def count(self, digits: str) -> int:
        if len(digits.lstrip("0")) > 10:
            self.fail("repeat count too big")
        return int(digits[-10:] or 0)

    def descend(self, n_levels: int) -> None:
        self._depth += n_levels
        if self._depth > MAX_PATTERN_DEPTH:
            self.refuse(f"nests more than {MAX_PATTERN_DEPTH} deep")

    def counted(self, member: Chars) -> Chars:
        """A member of a class, held against the limit."""
        self._n_ranges += len(member.edges) // 2
        if self._n_ranges > MAX_PATTERN_RANGES:
            self.refuse(f"has more than {MAX_PATTERN_RANGES:,} ranges of characters in its classes")
        return member

    def options(self) -> Node:
        options = [self._sequence()]
        while self.took("|"):
            options.append(self._sequence())
        return tree.choice(options)

    def _sequence(self) -> Node:
        items: list[Node] = []
        n_stacked = 0  # counts that follow one another
        while True:
            self.skip_blanks()
            if self.at == len(self.text) or self.text[self.at] in "|)":
                self.descend(-n_stacked)
                return tree.sequence(items)
            sign = self.take()
            counts = self._counts(sign)
            if counts and not items:
                self.fail("nothing to repeat")
            if counts:
                items[-1] = self.repeated(items[-1], counts, sign)
                n_stacked += 1
                self.descend(1)
            elif (item := self.item(sign)) is not None:
                items.append(item)
                self.descend(-n_stacked)
                n_stacked = 0

    def _counts(self, sign: str) -> Counts | None:
        if sign != "{":
            return _SIGNS.get(sign)
        start = self.at
        counts = self.interval()
        if counts is None:
            self.at = start
        return counts

    def item(self, sign: str) -> Node | None:
        """What starts with `sign`, which has been read."""
        if sign == "(":
            return self._group()
        if sign == "[":
            return self.brackets()
        if sign == "\\":
            return self.escape()
        return self.sign(sign) if sign in ".^$" else self.char(ord(sign))

    def _group(self) -> Node | None:
        if not self.text.startswith("?", self.at):
            return self.capture()
        self.at += 1
        for opening, (is_behind, is_negated) in _LOOKS.items():
            if self.took(opening):
                return Look(self.group_body(), is_behind, is_negated)
        if self.took(">"):
            return Atomic(self.group_body())
        if self.took(":"):
            return self.group_body()
        return self.extension()

    def capture(self) -> Node:
        self.n_groups += 1
        body = self.group_body()
        return Capture(body) if self._keeps_groups else body

    def group_body(self, flags: frozenset[str] | None = None) -> Node:
        """Up to and past the `)`, under other flags if they are given."""
        outer = self.flags, self.is_in_group
        self.is_in_group = True
        if flags is not None:
            self.flags = flags
        self.descend(1)
        body = self.options()
        self.descend(-1)
        if not self.took(")"):
            self.fail("missing )")
        self.flags, self.is_in_group = outer
        return body

    # Full case folding, under which one character can match several.

    def folding_fully(self, chars: Chars, letter: str) -> Chars:
        """Note that `chars` is `letter` in any case, and may fold together with its neighbours."""
        own = Chars(chars.edges, chars.spelling, chars.members)
        self._folded[id(own)] = own, letter.casefold()
        return own

    def _spells_long_fold(self, node: Node) -> bool:
        letters = self._folded_letters(node)
        return len(letters) > 1 and any(fold in letters for fold in long_folds().values())

    def _folded_letters(self, node: Node) -> str:
        """Those in a row, as an engine may join them. A blank stands for anything else."""
        match node:
            case Sequence(items):
                return "".join(map(self._folded_letters, items))
            case Repeat(Chars() as body, least) if least:
                return self._folded_letters(body) * min(least, 3)
            case Repeat(Sequence(items), least) if least and all(isinstance(item, Chars) for item in items):
                return self._folded_letters(node.body) * min(least, 2)
        return self._folded[id(node)][1] if id(node) in self._folded else " "
