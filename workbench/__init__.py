"""A workbench for byte-pair-encoding tokenizers, for text and for robot actions.

The public API is the names here, `workbench.plots` and `workbench.analysis`. Each is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "1.0.0"

_MODULES = {
    "actions.episodes": ["Episodes"],
    "actions.fast": ["FastQuantizer"],
    "actions.flat": ["BPESerializer"],
    "actions.quantizer": ["Quantizer"],
    "actions.readers": ["load_actions"],
    "actions.set_bpe": ["SetBPESerializer"],
    "actions.tokenizer": ["ActionTokenizer"],
    "actions.trainers": ["FlatBPETrainer", "SetBPETrainer"],
    "core.checks": ["ConfigError"],
    "core.merges": ["Merge"],
    "core.tokenizer": ["Tokenizer"],
    "core.trainer": ["Trainer"],
    "loading": ["load_tokenizer"],
    "reports.document": ["Report"],
    "samples": ["load_sample"],
    "schemes": ["make_trainer", "resume"],
    "text.bpe": ["ByteTokenizer"],
    "text.corpus": ["TextCorpus", "load_text"],
    "text.counting": ["PieceCounts", "count_pieces"],
    "text.longest_match": ["LongestMatchTrainer"],
    "text.trainer": ["TextTrainer"],
    "widgets.panel": ["Workbench"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted([*_HOMES, "analysis", "plots"])

if TYPE_CHECKING:
    from workbench import analysis as analysis
    from workbench import plots as plots
    from workbench.actions.episodes import Episodes as Episodes
    from workbench.actions.fast import FastQuantizer as FastQuantizer
    from workbench.actions.flat import BPESerializer as BPESerializer
    from workbench.actions.quantizer import Quantizer as Quantizer
    from workbench.actions.readers import load_actions as load_actions
    from workbench.actions.set_bpe import SetBPESerializer as SetBPESerializer
    from workbench.actions.tokenizer import ActionTokenizer as ActionTokenizer
    from workbench.actions.trainers import FlatBPETrainer as FlatBPETrainer
    from workbench.actions.trainers import SetBPETrainer as SetBPETrainer
    from workbench.core.checks import ConfigError as ConfigError
    from workbench.core.merges import Merge as Merge
    from workbench.core.tokenizer import Tokenizer as Tokenizer
    from workbench.core.trainer import Trainer as Trainer
    from workbench.loading import load_tokenizer as load_tokenizer
    from workbench.reports.document import Report as Report
    from workbench.samples import load_sample as load_sample
    from workbench.schemes import make_trainer as make_trainer
    from workbench.schemes import resume as resume
    from workbench.text.bpe import ByteTokenizer as ByteTokenizer
    from workbench.text.corpus import TextCorpus as TextCorpus
    from workbench.text.corpus import load_text as load_text
    from workbench.text.counting import PieceCounts as PieceCounts
    from workbench.text.counting import count_pieces as count_pieces
    from workbench.text.longest_match import LongestMatchTrainer as LongestMatchTrainer
    from workbench.text.trainer import TextTrainer as TextTrainer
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
