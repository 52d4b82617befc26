"""A workbench for byte-pair-encoding tokenizers, for text and for robot actions.

The public API is the names here, `workbench.plots` and `workbench.analysis`. Each is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "1.0.0"

_MODULES = {
    "actions.episodes": ["Episodes"],
    "actions.quantizers.fast": ["FastQuantizer"],
    "actions.serializers.flat": ["BPESerializer"],
    "actions.quantizers.levels": ["Quantizer"],
    "actions.readers": ["load_actions"],
    "actions.serializers.set_bpe": ["SetBPESerializer"],
    "actions.tokenizer": ["ActionTokenizer"],
    "actions.trainers.on_cells": ["FlatBPETrainer", "SetBPETrainer"],
    "support.checks": ["ConfigError"],
    "core.merges": ["Merge"],
    "core.tokenizer": ["Tokenizer"],
    "core.trainer": ["Trainer"],
    "loading": ["load_tokenizer"],
    "reports.document": ["Report"],
    "samples": ["load_sample"],
    "schemes": ["make_trainer", "resume"],
    "text.bpe.tokenizer": ["ByteTokenizer"],
    "text.corpus.documents": ["TextCorpus", "load_text"],
    "text.pieces.counting": ["PieceCounts", "count_pieces"],
    "text.longest_match.tokenizer": ["LongestMatchTrainer"],
    "text.bpe.trainer": ["TextTrainer"],
    "widgets.panel": ["Workbench"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted([*_HOMES, "analysis", "plots"])

if TYPE_CHECKING:
    from workbench import analysis as analysis
    from workbench import plots as plots
    from workbench.actions.episodes import Episodes as Episodes
    from workbench.actions.quantizers.fast import FastQuantizer as FastQuantizer
    from workbench.actions.quantizers.levels import Quantizer as Quantizer
    from workbench.actions.readers import load_actions as load_actions
    from workbench.actions.serializers.flat import BPESerializer as BPESerializer
    from workbench.actions.serializers.set_bpe import SetBPESerializer as SetBPESerializer
    from workbench.actions.tokenizer import ActionTokenizer as ActionTokenizer
    from workbench.actions.trainers.on_cells import FlatBPETrainer as FlatBPETrainer
    from workbench.actions.trainers.on_cells import SetBPETrainer as SetBPETrainer
    from workbench.core.merges import Merge as Merge
    from workbench.core.tokenizer import Tokenizer as Tokenizer
    from workbench.core.trainer import Trainer as Trainer
    from workbench.loading import load_tokenizer as load_tokenizer
    from workbench.reports.document import Report as Report
    from workbench.samples import load_sample as load_sample
    from workbench.schemes import make_trainer as make_trainer
    from workbench.schemes import resume as resume
    from workbench.support.checks import ConfigError as ConfigError
    from workbench.text.bpe.tokenizer import ByteTokenizer as ByteTokenizer
    from workbench.text.bpe.trainer import TextTrainer as TextTrainer
    from workbench.text.corpus.documents import TextCorpus as TextCorpus
    from workbench.text.corpus.documents import load_text as load_text
    from workbench.text.longest_match.tokenizer import LongestMatchTrainer as LongestMatchTrainer
    from workbench.text.pieces.counting import PieceCounts as PieceCounts
    from workbench.text.pieces.counting import count_pieces as count_pieces
    from workbench.widgets.panel import Workbench as Workbench
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'workbench' has no attribute {name!r}")
        module = importlib.import_module(f"workbench.{_HOMES.get(name, name)}")
        globals()[name] = getattr(module, name) if name in _HOMES else module
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
