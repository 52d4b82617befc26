"""The settings of tokenizers and transformers that a pipeline keeps unread, to hand them back.

truncation, padding  as in `tokenizer.json`
n_outside            how many added tokens, the last ones, are not in the model's table
config               the rest of `tokenizer_config.json`
opened_as            a digest of the stages as they were opened, which tells whether their class still fits
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.text.pipeline.pipeline import Pipeline

_KEY = "huggingface"


def kept_in(pipeline: Pipeline) -> Mapping[str, Any]:
    return pipeline.foreign.get(_KEY, {})


def keeping(pipeline: Pipeline, **settings: Any) -> Pipeline:
    """Those that are empty are left out."""
    kept = {name: value for name, value in {**kept_in(pipeline), **settings}.items() if value}
    others = {format: own for format, own in pipeline.foreign.items() if format != _KEY}
    return replace(pipeline, foreign=others | {_KEY: kept} if kept else others)
