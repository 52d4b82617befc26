from typing import Any

from workbench.options import SPECIAL_TOKEN_IDS, join_special_tokens


def parse_option(option: Any, text: Any) -> Any:  # TEMPORARY
    return option.parse(text)


parse_list = parse_option  # TEMPORARY


def as_keywords(values: Any) -> Any:  # TEMPORARY
    keywords = dict(values)
    if ids := keywords.pop("special_token_ids", None):
        keywords["special_tokens"] = join_special_tokens(keywords.get("special_tokens", ()), ids)
    return keywords


def special_tokens_from(tokens: Any, ids: Any) -> Any:  # TEMPORARY
    return join_special_tokens(tokens, SPECIAL_TOKEN_IDS.parse(ids)) if ids else tokens
