"""Tokens themselves, as chips or as small pictures."""

import html
from collections.abc import Iterable
from typing import TYPE_CHECKING

from workbench.analysis.display import CSS
from workbench.analysis.pictures import key_to_pictures, sequence_html
from workbench.core.tokenizer import Tokenizer

if TYPE_CHECKING:
    from IPython.display import HTML


def tokens(tokenizer: Tokenizer, ids: Iterable[int]) -> "HTML":
    """Some tokens, for a notebook or a report: text as chips, and actions as small pictures with their key.

    >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
    >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=2, merges=[[2, 2]]))
    >>> wb.plots.tokens(tokenizer, [3, 0]).data.count("<svg")
    2
    """
    from IPython.display import HTML

    checked = list(ids)
    for id in checked:
        tokenizer.token_label(id)  # which names an id that it lacks
    markup = f"<style>{CSS}</style>{sequence_html(tokenizer, checked)}"
    if key := key_to_pictures(tokenizer):
        markup += f'<div class="wb-note">{html.escape(key)}</div>'
    return HTML(markup)
