"""Reading what is typed freely: keywords as Python, and lists of tokens."""

import ast
import re
from collections.abc import Container
from typing import Any

from workbench.panel.wording import KEYWORDS_LABEL
from workbench.text.split.backtracking import compile_pattern

Keywords = dict[str, Any]

_ADVICE = (
    f"“{KEYWORDS_LABEL}” takes keywords with plain values, each once and with commas between them, "
    "as in ties='huggingface', min_frequency=2."
)
_PYTHON_LIST = re.compile(r"""\s*[\[(]\s*(["'].*["']),?\s*[\])]\s*""", re.DOTALL)
_WORD = re.compile(r"""(["'])(.+?)\1(?=[\s,;]|$)|[^\s,;]+""")


def read_keywords(typed: str) -> Keywords:
    """Read `name=value, ...`, whose values are literals or `regex.compile(...)` of one. Nothing is run."""
    return {str(keyword.arg): _literal(keyword.value) for keyword in _parsed(typed)}


def without_keywords(typed: str, names: Container[str]) -> str:
    """Return what was typed, less some of its keywords."""
    return ", ".join(ast.unparse(keyword) for keyword in _parsed(typed) if keyword.arg not in names)


def joined(in_fields: Keywords, as_python: Keywords) -> Keywords:
    """Join what the fields say with what is typed as Python, unless the two disagree."""
    for name in in_fields.keys() & as_python.keys():
        if in_fields[name] != as_python[name]:
            raise ValueError(
                f"The fields say {name}={in_fields[name]!r:.60}, and “{KEYWORDS_LABEL}” says {as_python[name]!r:.60}. "
                "Leave one of them out."
            )
    return in_fields | as_python


def _parsed(typed: str) -> list[ast.keyword]:
    try:
        call = ast.parse(f"call({typed.strip().rstrip('.')}\n)", mode="eval").body  # Advice may end a sentence.
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(_ADVICE) from None
    match call:
        case ast.Call(ast.Name(), [], keywords) if len({each.arg for each in keywords} - {None}) == len(keywords):
            return keywords
    raise ValueError(_ADVICE)


def _literal(node: ast.expr) -> object:
    match node:
        case ast.Call(ast.Attribute(ast.Name("re" | "regex"), "compile"), [ast.Constant(str(pattern))], []):
            return compile_pattern(pattern)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise ValueError(_ADVICE) from None


def read_words(typed: str) -> list[str]:
    """Cut a list of tokens at spaces, commas and semicolons. One that holds any of those is put in quotes."""
    if as_list := _PYTHON_LIST.fullmatch(typed):
        typed = as_list[1]
    return [word[2] or word[0] for word in _WORD.finditer(typed)]
