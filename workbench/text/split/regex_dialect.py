"""The dialect of the `regex` package, in which callers' patterns and the named ones are written.

All that the package accepts is parsed, if only into `Opaque` nodes.
"""

import unicodedata
from collections.abc import Set
from functools import cache

import regex

from workbench.text.split import charsets, tree
from workbench.text.split.charsets import HEX_DIGITS, Chars, complement, literal, union
from workbench.text.split.parser import USUAL_SIGNS, Operators, Parser
from workbench.text.split.tree import Atomic, Counts, Node, Opaque, Repeat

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
_OPAQUE_FLAGS = {"L", "p", "w"}  # the flags that the tree cannot express
_ESCAPED_ANCHORS = {**tree.ESCAPED_ANCHORS, "Z": tree.TEXT_END}
_CONTROLS = dict(zip("abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_OPERATORS: Operators = {  # Only version 1 has these.
    "||": union,
    "~~": charsets.symmetric_difference,
    "&&": charsets.intersection,
    "--": charsets.difference,
}
_PROPERTY_NAME = r"\^?[A-Za-z0-9 &_.-]*(?:[:=][A-Za-z0-9 &_./-]+)?"
_CLASS_OF_ONE_CASE = r"(?i)(?:\\p\{|\[:)[^}\]]*(?:\bL[ult]\b|upper|lower|title)"
_FUZZY_COST = r"(?:[0-9]+<=?)?[deis](?:<=?[0-9]+)?|[0-9]*[dis](?:\+[0-9]*[dis])*<=?[0-9]+"


def parse_regex(text: str, flags: int) -> Node:
    """Return the tree of a pattern under these flags of `regex`, or raise ValueError."""
    letters = "".join(letter for letter, flag in _FLAGS.items() if flags & flag)
    try:
        return _RegexParser(text, letters).parse()
    except _Version1:
        return _RegexParser(text, letters + "1").parse()


@cache
def _blanks(is_version_1: bool) -> str:
    """Return the characters that the flag x skips, which differ between releases of `regex`."""
    flags = regex.VERBOSE | (regex.V1 if is_version_1 else regex.V0)
    return "".join(char for char in map(chr, range(0x3001)) if char.isspace() and regex.match(char, "", flags))


class _Version1(Exception):
    """The parser met `(?V1)`, which applies to what came before it too, so it must start again."""


class _RegexParser(Parser):
    def __init__(self, text: str, flags: str) -> None:
        super().__init__(text, USUAL_SIGNS, flags + "f" if "1" in flags else flags)
        self._is_version_1 = "1" in flags
        self._is_ascii = "a" in flags
        self._opaque_because: str | None = None  # what the tree cannot express about the pattern as a whole
        self._note_opaque_flags(self.flags & _OPAQUE_FLAGS)
        self._is_in_brackets = False

    def parse(self) -> Node:
        root = super().parse()
        return Opaque(self._opaque_because, (root,)) if self._opaque_because else root

    def _note_opaque_flags(self, letters: Set[str]) -> None:
        if letters:
            self._opaque_because = f"the flag {min(letters)}"

    def unsupported(self, what: str, *parts: Node) -> Node:
        return Opaque(what, parts)

    def skip_blanks(self) -> None:
        if "x" in self.flags and not self._is_in_brackets:
            self.read(rf"(?:[{_blanks(self._is_version_1)}]|#[^\n]*+)*+")

    def accept(self, wanted: str) -> bool:
        """Read this text if it comes next. Under the flag x, blanks may stand even inside a count or an escape."""
        start = self.at
        for char in wanted:
            self.skip_blanks()
            if not super().accept(char):
                self.at = start
                return False
        return True

    def _read_run(self, shape: str, most: int = -1) -> str:
        """Read the characters from here on that each have this shape, or at most `most` of them."""
        chars: list[str] = []
        while len(chars) != most:
            self.skip_blanks()
            found = self.read(shape)
            if not found:
                break
            chars.append(found[0])
        return "".join(chars)

    def braces(self) -> Counts | None:
        least = self._read_run("[0-9]")
        has_comma = self.accept(",")
        most = self._read_run("[0-9]") if has_comma else least
        if not (least or has_comma) or not self.accept("}"):
            return None
        if most and self.count(least) > self.count(most):
            self.fail("min repeat greater than max repeat")
        return self.count(least), self.count(most) if most else None

    def repeat(self, body: Node, counts: Counts, sign: str) -> Node:
        is_lazy = self.accept("?")
        is_possessive = not is_lazy and self.accept("+")
        if counts == (1, 1):  # `regex` drops this count, and its being possessive too.
            return body
        repeat = Repeat(body, *counts, is_lazy)
        return Atomic(repeat) if is_possessive else repeat

    def item(self, sign: str) -> Node | None:
        start = self.at
        if sign == "{":
            costs = self._read_run("[deis0-9<=+,]")
            are_costs = regex.fullmatch(f"(?:{_FUZZY_COST})(?:,(?:{_FUZZY_COST}))*", costs)
            if are_costs and (self.accept("}") or self.accept(":")):
                self._opaque_because = "fuzzy matching"
                return None  # So a count after it is taken to repeat the item before it.
            self.at = start
        if sign == "(" and self.read(r"\*[A-Z]+\)"):
            return Opaque("a backtracking verb")
        return super().item(sign)

    def extension(self) -> Node | None:
        if self.read(r"#(?:\\.|[^\\)])*+\)"):
            return None
        if self.accept("<") or self.accept("P<"):
            self._read_run("[^>)]")
            self.take()
            return self.capture()
        if self.accept("|"):
            return Opaque("a branch reset", (self.group_body(),))
        if self.is_at("("):
            return Opaque("a conditional", (self.group_body(),))
        if self.read(r"[PR&0-9+]|-(?=[0-9])"):
            self._read_run("[^)]")
            self.take()
            return Opaque("a call of a group or a named reference")
        return self._inline_flags()

    def _inline_flags(self) -> Node | None:
        on = {*self._read_run("[abefiLmprsuwxV01]")}
        off = {*self._read_run("[afiLmsuwx]")} if self.accept("-") else set()
        if "1" in on and not self._is_version_1:
            raise _Version1
        self._note_opaque_flags(on & _OPAQUE_FLAGS)
        switches_alphabet = on & {"u"} | off & {"a"} if self._is_ascii else on & {"a"}  # ASCII to Unicode, or back
        self._note_opaque_flags(switches_alphabet)
        flags = (self.flags | on) - off
        if self.accept(":"):
            return self.group_body(flags)
        if not self.accept(")"):
            self.fail("unknown extension")
        self.flags = flags
        return None

    def char(self, code: int) -> Node:
        if "i" not in self.flags:
            return literal(code)
        chars = self._caseless(literal(code), f"\\U{code:08X}")
        return self.fully_folded(chars, chr(code)) if self._folds_fully else chars

    @property
    def _folds_fully(self) -> bool:
        return self.flags >= {"i", "f"} and not self._is_ascii

    def _caseless(self, chars: Chars, source: str) -> Chars:
        """Return what `source` matches when case is ignored, given that it matches `chars` when case counts."""
        if regex.search(_CLASS_OF_ONE_CASE, source):  # What `regex` then matches depends on the rest of the pattern.
            self._opaque_because = "a class of upper or lower case while case is ignored"
        version = "(?V1)(?-f)" if self._is_version_1 else "(?V0)"
        flags = regex.IGNORECASE | (regex.ASCII if self._is_ascii else 0)
        try:
            return charsets.caseless_in_regex(chars, version + source, flags)
        except regex.error as error:
            self.fail(error.msg)  # type: ignore[attr-defined]

    def escape(self) -> Node:
        letter = self.take()
        if letter in _ESCAPED_ANCHORS:
            return _ESCAPED_ANCHORS[letter]
        if letter in "bB":
            return tree.boundary(self._named_class(r"\w"), letter == "B")
        if letter in "mM":
            return tree.between(self._named_class(r"\w"), letter == "M", letter == "m")
        if letter == "R" and not self._is_ascii:
            return tree.line_break()
        if letter in "KRX" or (letter in "gL" and self.accept("<")):
            return Opaque("\\" + letter)
        if letter in "123456789":
            return self._octal_or_reference(letter)
        if source := self._class_escape(letter):
            chars = self._named_class(source)
            return self._caseless(chars, source) if "i" in self.flags and letter in "pP" else chars
        return self.char(ord(letter) if letter == "g" else self._escaped_code(letter))

    def _octal_or_reference(self, first: str) -> Node:
        digits = first + self._read_run("[0-9]", 1)
        if len(digits) == 2 and max(digits) < "8" and (third := self._read_run("[0-7]", 1)):
            return self.char(int(digits + third, 8) & (0xFF if self._is_ascii else 0x1FF))
        is_plain = len(digits) == 1 and int(digits) <= self.n_groups and "i" not in self.flags
        return Opaque("a backreference", spelling=rf"(?:\{digits})" if is_plain else None)

    def _class_escape(self, letter: str) -> str | None:
        """Read the rest of an escape that names a class, and return all of it. Return None for any other escape."""
        if letter in "dDhsSwW":
            return "\\" + letter
        if letter not in "pP":
            return None
        start = self.at
        if category := self._read_run("[CLMNPSZ]", 1):
            return rf"\{letter}{{{category}}}"
        if self.accept("{"):
            name = self._read_run("[A-Za-z0-9 &_./:=^-]")
            if regex.fullmatch(_PROPERTY_NAME, name) and self.accept("}"):
                return rf"\{letter}{{{name}}}"
        self.at = start
        return None

    def _named_class(self, source: str) -> Chars:
        if source[1] in "DPSW":
            return complement(self._named_class(source[:2].lower() + source[2:]))
        if source == r"\w" and not self._is_ascii:
            return charsets.word_chars()
        try:
            return charsets.matched_by(source, regex.ASCII if self._is_ascii else 0)
        except regex.error as error:
            self.fail(error.msg)  # type: ignore[attr-defined]

    def _escaped_code(self, letter: str) -> int:
        """Read the rest of an escape that stands for one character, and return its code point."""
        if letter in HEX_DIGITS:
            digits = self._read_run("[0-9A-Fa-f]", HEX_DIGITS[letter])
            if len(digits) < HEX_DIGITS[letter] or int(digits, 16) >= charsets.N_CODES:
                self.fail(f"bad escape \\{letter}{digits}")
            return int(digits, 16)
        if letter in "01234567":
            return int(letter + self._read_run("[0-7]", 2), 8)
        start = self.at
        if letter == "N" and self.accept("{") and (name := self.read(r"([A-Za-z0-9 -]*)\}")):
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
            return self.fully_folded(caseless, chars.only_char)
        is_plainly_negated = source.startswith("[^") and "[" not in source[1:]
        if charsets.has_long_fold(caseless) and not is_plainly_negated:
            return Opaque("a class that can match several characters when case is ignored", (caseless,))
        return caseless

    def _class(self) -> Chars:
        operators = _OPERATORS if self._is_version_1 else {}
        chars, is_negated = self.char_class(operators, n_levels=5)  # Each set operator is one more level of recursion.
        return complement(chars) if is_negated else chars

    def member(self) -> Chars:
        first = self._code_or_class()
        if isinstance(first, Chars):
            return first
        is_operator = self._is_version_1 and self.is_at("--")
        if is_operator or not self.read(r"-(?!\])"):
            return literal(first)
        last = self._code_or_class()
        if isinstance(last, Chars):
            return union(literal(first), literal(ord("-")), last)
        return self.char_range(first, last)

    def _code_or_class(self) -> int | Chars:
        if self.accept("\\"):
            letter = self.take()
            source = self._class_escape(letter)
            return self._named_class(source) if source else self._escaped_code(letter)
        if posix := self.read(rf"\[:{_PROPERTY_NAME}:\]"):
            return self._named_class(f"[{posix[0]}]")
        if self._is_version_1 and self.accept("["):
            start = self.at
            chars = self._class()
            is_bare_char = chars.only_char and not regex.search(r"^\^|[pP&|~\[]|--", self.text[start : self.at][:-1])
            return chars.edges[0] if is_bare_char else chars  # `regex` lets such a class start or end a range.
        return ord(self.take())
