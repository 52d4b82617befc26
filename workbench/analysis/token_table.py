"""A table of tokens, whose white space can be seen in a notebook."""

from typing import Any

import pandas as pd

from workbench.support.visible import visible

_TOKEN_COLUMNS = ("token", "left_token", "right_token", "before", "after", "output")
_MAX_CHARS = 200


class TokenTable(pd.DataFrame):
    """A DataFrame in all but its HTML, which shows ␣, ↵ and ⇥ and typesets nothing. The values are the tokens' own."""

    @property
    def _constructor(self) -> type["TokenTable"]:
        return TokenTable

    def __reduce_ex__(self, protocol: Any) -> Any:
        return pd.DataFrame(self).__finalize__(self).__reduce__()

    def _repr_html_(self) -> str | None:
        table = pd.DataFrame(self, copy=True)
        for place, name in enumerate(table.columns):
            if name in _TOKEN_COLUMNS:
                table.isetitem(place, table.iloc[:, place].map(_with_signs))
        if table.index.name in _TOKEN_COLUMNS:
            table.index = table.index.map(_with_signs)
        markup = table._repr_html_()
        return markup and f'<div class="mathjax_ignore tex2jax_ignore">{markup}</div>'


def _with_signs(value: object) -> object:
    if isinstance(value, list):
        return [_with_signs(each) for each in value]
    return visible(value, _MAX_CHARS) if isinstance(value, str) else value
