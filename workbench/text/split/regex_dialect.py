"""Patterns as the `regex` package reads them. All that it accepts is parsed, if only into `Opaque` nodes."""

import unicodedata
from collections.abc import Callable, Set
from functools import cache, reduce

import regex

from workbench.text.split import charsets, tree
from workbench.text.split.charsets import Chars, complement, literal, union
from workbench.text.split.parser import Counts, Parser
from workbench.text.split.tree import Atomic, Node, Opaque, Repeat

_FLAGS = {
    "a": regex.ASCII,
    "f": regex.FULLCASE,
    "i": regex.IGNORECASE,
    "L": regex.LOCALE,
    "m": regex.MULTILINE,
    "p": regex.POSIX,
    "s": regex.DOTALL,
    "w": regex.WORD,
    "x": regex.VERBOSE,
    "1": regex.V1,
}
_ODD_FLAGS = {"L", "p", "w"}
_CONTROLS = dict(zip("abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}
_OPERATORS: dict[str, Callable[[Chars, Chars], Chars]] = {  # from the loosest to the tightest
    "||": union,
    "~~": charsets.symmetric_difference,
    "&&": charsets.intersection,
    "--": charsets.difference,
}
_NAME = r"\^?[A-Za-z0-9 &_.-]*(?:[:=][A-Za-z0-9 &_./-]+)?"
_OF_CASE = r"(?i)(?:\\p\{|\[:)[^}\]]*(?:\bL[ult]\b|upper|lower|title)"
_COST = r"(?:[0-9]+<=?)?[deis](?:<=?[0-9]+)?|[0-9]*[dis](?:\+[0-9]*[dis])*<=?[0-9]+"


def parse_python(text: str, flags: int) -> Node:
    letters = "".join(letter for letter, flag in _FLAGS.items() if flags & flag)
    try:
        return _PythonParser(text, letters).parse()
    except _Version1:
        return _PythonParser(text, letters + "1").parse()


@cache
def _blanks(is_version_1: bool) -> str:
    """What the flag x skips, which differs between releases of `regex`."""
    flags = regex.VERBOSE | (regex.V1 if is_version_1 else regex.V0)
    return "".join(char for char in map(chr, range(0x3001)) if char.isspace() and regex.match(char, "", flags))


class _Version1(Exception):
    """The flag applies to what came before it too."""


class _PythonParser(Parser):
    def __init__(self, text: str, flags: str) -> None:
        super().__init__(text, flags + "f" if "1" in flags else flags)
        self._is_version_1 = "1" in flags
        self._is_ascii = "a" in flags
        self._oddity: str | None = None  # what makes the whole pattern opaque
        self._note_flags(self.flags & _ODD_FLAGS)
        self._is_in_brackets = False

    def parse(self) -> Node:
        root = super().parse()
        return Opaque(self._oddity, (root,)) if self._oddity else root

    def _note_flags(self, odd_flags: Set[str]) -> None:
        if odd_flags:
            self._oddity = f"the flag {min(odd_flags)}"

    def beyond(self, what: str, *parts: Node) -> Node:
        return Opaque(what, parts)

    # Under the flag x, this dialect allows blanks even inside a count or an escape.

    def skip_blanks(self) -> None:
        if "x" in self.flags and not self._is_in_brackets:
            self.read(rf"(?:[{_blanks(self._is_version_1)}]|#[^\n]*+)*+")

    def took(self, wanted: str) -> bool:
        start = self.at
        for char in wanted:
            self.skip_blanks()
            if not super().took(char):
                self.at = start
                return False
        return True

    def _run(self, shape: str, most: int = -1) -> str:
        """The characters from here on that each have this shape."""
        chars: list[str] = []
        while len(chars) != most:
            self.skip_blanks()
            found = self.read(shape)
            if not found:
                break
            chars.append(found[0])
        return "".join(chars)

    def interval(self) -> Counts | None:
        least = self._run("[0-9]")
        has_comma = self.took(",")
        most = self._run("[0-9]") if has_comma else least
        if not (least or has_comma) or not self.took("}"):
            return None
        if most and self.count(least) > self.count(most):
            self.fail("min repeat greater than max repeat")
        return self.count(least), self.count(most) if most else None

    def repeated(self, body: Node, counts: Counts, sign: str) -> Node:
        is_lazy = self.took("?")
        is_possessive = not is_lazy and self.took("+")
        if counts == (1, 1):  # `regex` drops this count, and its being possessive too
            return body
        repeat = Repeat(body, *counts, is_lazy)
        return Atomic(repeat) if is_possessive else repeat

    def item(self, sign: str) -> Node | None:
        start = self.at
        if sign == "{":
            costs = self._run("[deis0-9<=+,]")
            if regex.fullmatch(f"(?:{_COST})(?:,(?:{_COST}))*", costs) and (self.took("}") or self.took(":")):
                self._oddity = "fuzzy matching"
                return None  # so that a count after it is taken to repeat the item before it
            self.at = start
        if sign == "(" and self.read(r"\*[A-Z]+\)"):
            return Opaque("a backtracking verb")
        return super().item(sign)

    def extension(self) -> Node | None:
        if self.read(r"#(?:\\.|[^\\)])*+\)"):
            return None
        if self.took("<") or self.took("P<"):
            self._run("[^>)]")
            self.take()
            return self.capture()
        if self.took("|"):
            return Opaque("a branch reset", (self.group_body(),))
        if self.text.startswith("(", self.at):
            return Opaque("a conditional", (self.group_body(),))
        if self.read(r"[PR&0-9+]|-(?=[0-9])"):
            self._run("[^)]")
            self.take()
            return Opaque("a call of a group or a named reference")
        return self._with_flags()

    def _with_flags(self) -> Node | None:
        on = {*self._run("[abefiLmprsuwxV01]")}
        off = {*self._run("[afiLmsuwx]")} if self.took("-") else set()
        if "1" in on and not self._is_version_1:
            raise _Version1
        self._note_flags(on & _ODD_FLAGS)
        self._note_flags(on & {"u"} | off & {"a"} if self._is_ascii else on & {"a"})
        flags = (self.flags | on) - off
        if self.took(":"):
            return self.group_body(flags)
        if not self.took(")"):
            self.fail("unknown extension")
        self.flags = flags
        return None

    def sign(self, sign: str) -> Node:
        if sign == ".":
            return charsets.ANY if "s" in self.flags else charsets.NOT_NEWLINE
        if "m" in self.flags:
            return tree.LINE_START if sign == "^" else tree.LINE_END
        return tree.TEXT_START if sign == "^" else tree.LAST_LINE_END

    def char(self, code: int) -> Node:
        if "i" not in self.flags:
            return literal(code)
        chars = self._caseless(literal(code), f"\\U{code:08X}")
        return self.folding_fully(chars, chr(code)) if self._folds_fully else chars

    @property
    def _folds_fully(self) -> bool:
        return self.flags >= {"i", "f"} and not self._is_ascii

    def _caseless(self, chars: Chars, source: str) -> Chars:
        if regex.search(_OF_CASE, source):  # what `regex` then matches depends on the rest of the pattern
            self._oddity = "a class of upper or lower case while case is ignored"
        version = "(?V1)(?-f)" if self._is_version_1 else "(?V0)"
        flags = regex.IGNORECASE | (regex.ASCII if self._is_ascii else 0)
        try:
            return charsets.caseless_in_regex(chars, version + source, flags)
        except regex.error as error:
            self.fail(str(error).partition(" at position")[0])

    def escape(self) -> Node:
        letter = self.take()
        if letter in "AzG":
            return tree.ESCAPED_ANCHORS[letter]
        if letter == "Z":
            return tree.TEXT_END
        if letter in "bB":
            return tree.boundary(self._named(r"\w"), letter == "B")
        if letter in "mM":
            return tree.between(self._named(r"\w"), letter == "M", letter == "m")
        if letter == "R" and not self._is_ascii:
            return tree.line_break()
        if letter in "KRX" or (letter in "gL" and self.took("<")):
            return Opaque("\\" + letter)
        if letter in "123456789":
            return self._octal_or_reference(letter)
        if letter == "g":
            return self.char(ord(letter))
        if source := self._class_name(letter):
            chars = self._named(source)
            return self._caseless(chars, source) if "i" in self.flags and letter in "pP" else chars
        code = self._escaped_code(letter)
        return self.char(code)

    def _octal_or_reference(self, first: str) -> Node:
        digits = first + self._run("[0-9]", 1)
        if len(digits) == 2 and max(digits) < "8" and (third := self._run("[0-7]", 1)):
            return self.char(int(digits + third, 8) & (0xFF if self._is_ascii else 0x1FF))
        is_plain = len(digits) == 1 and int(digits) <= self.n_groups and "i" not in self.flags
        return Opaque("a backreference", spelling=rf"(?:\{digits})" if is_plain else None)

    def _class_name(self, letter: str) -> str | None:
        """The whole escape, if `letter` starts one that names a class."""
        if letter in "dDhsSwW":
            return "\\" + letter
        if letter not in "pP":
            return None
        start = self.at
        if category := self._run("[CLMNPSZ]", 1):
            return rf"\{letter}{{{category}}}"
        if self.took("{"):
            name = self._run("[A-Za-z0-9 &_./:=^-]")
            if regex.fullmatch(_NAME, name) and self.took("}"):
                return rf"\{letter}{{{name}}}"
        self.at = start
        return None

    def _named(self, source: str) -> Chars:
        if source[1] in "DPSW":
            return complement(self._named(source[:2].lower() + source[2:]))
        if source == r"\w" and not self._is_ascii:
            return charsets.word_chars()
        try:
            return charsets.matched_by(source, regex.ASCII if self._is_ascii else 0)
        except regex.error as error:
            self.fail(str(error).partition(" at position")[0])

    def _escaped_code(self, letter: str) -> int:
        if letter in _HEX_DIGITS:
            digits = self._run("[0-9A-Fa-f]", _HEX_DIGITS[letter])
            if len(digits) < _HEX_DIGITS[letter] or int(digits, 16) >= charsets.N_CODES:
                self.fail(f"bad escape \\{letter}{digits}")
            return int(digits, 16)
        if letter in "01234567":
            return int(letter + self._run("[0-7]", 2), 8)
        start = self.at
        if letter == "N" and self.took("{") and (name := self.read(r"([A-Za-z0-9 -]*)\}")):
            try:
                return ord(unicodedata.lookup(name[1]))
            except (KeyError, TypeError):
                self.fail("undefined character name")
        self.at = start
        if letter.isascii() and letter.isalnum() and letter not in [*_CONTROLS, *"NpP"]:
            self.fail(f"bad escape \\{letter}")
        return _CONTROLS.get(letter, ord(letter))

    def brackets(self) -> Node:
        start = self.at - 1
        self._is_in_brackets = True
        chars = self._class()
        self._is_in_brackets = False
        if "i" not in self.flags:
            return chars
        source = self.text[start : self.at]
        caseless = self._caseless(chars, source)
        if not self._folds_fully:
            return caseless
        if chars.only_char:
            return self.folding_fully(caseless, chars.only_char)
        is_plainly_negated = source.startswith("[^") and "[" not in source[1:]
        if charsets.has_long_fold(caseless) and not is_plainly_negated:
            return Opaque("a class that can match several characters when case is ignored", (caseless,))
        return caseless

    def _class(self) -> Chars:
        self.descend(5)
        is_negated = self.took("^")
        chars = self._operation([*_OPERATORS] if self._is_version_1 else [])
        self.take()
        self.descend(-5)
        return complement(chars) if is_negated else chars

    def _operation(self, signs: list[str]) -> Chars:
        if not signs:
            return self._members()
        operands = [self._operation(signs[1:])]
        while self.took(signs[0]):
            operands.append(self._operation(signs[1:]))
        return reduce(_OPERATORS[signs[0]], operands)

    def _members(self) -> Chars:
        endings = ("]", *_OPERATORS) if self._is_version_1 else ("]",)
        members = [self.counted(self._member())]
        while not self.text.startswith(endings, self.at):
            members.append(self.counted(self._member()))
        return union(*members)

    def _member(self) -> Chars:
        first = self._code_or_class()
        if isinstance(first, Chars):
            return first
        is_operator = self._is_version_1 and self.text.startswith("--", self.at)
        if is_operator or not self.read(r"-(?!\])"):
            return literal(first)
        last = self._code_or_class()
        if isinstance(last, Chars):
            return union(literal(first), literal(ord("-")), last)
        if first > last:
            self.fail("bad character range")
        return charsets.from_runs([(first, last + 1)])

    def _code_or_class(self) -> int | Chars:
        if self.took("\\"):
            letter = self.take()
            source = self._class_name(letter)
            return self._named(source) if source else self._escaped_code(letter)
        if posix := self.read(rf"\[:{_NAME}:\]"):
            return self._named(f"[{posix[0]}]")
        if self._is_version_1 and self.took("["):
            start = self.at
            chars = self._class()
            is_bare_char = chars.only_char and not regex.search(r"^\^|[pP&|~\[]|--", self.text[start : self.at][:-1])
            return chars.edges[0] if is_bare_char else chars  # `regex` lets such a class start or end a range
        return ord(self.take())
