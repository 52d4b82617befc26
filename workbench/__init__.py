"""A workbench for byte-pair-encoding tokenizers, for text and for robot actions.

The public API is the names here, `workbench.plots` and `workbench.analysis`. Each is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "2.0.0"

_HOMES = {
    "ActionProcessor": "processor",
    "ActionTokenizer": "actions.tokenizer",
    "ActionTrainer": "actions.trainer",
    "BPESerializer": "actions.flat_bpe",
    "BPETokenizer": "text.bpe.tokenizer",
    "ByteTokenizer": "text.bpe.tokenizer",
    "ConfigError": "support.messages",
    "Episodes": "actions.episodes",
    "FastPlusTokenizer": "actions.fast_plus.tokenizer",
    "FastQuantizer": "actions.fast",
    "FlatBPETrainer": "actions.flat_bpe",
    "LongestMatchTokenizer": "text.longest_match.tokenizer",
    "LongestMatchTrainer": "text.longest_match.trainer",
    "Merge": "core.merges",
    "PieceCounts": "text.counts.piece_counts",
    "Quantizer": "actions.levels.quantizer",
    "Report": "reports.document",
    "SetBPESerializer": "actions.set_bpe.serializer",
    "SetBPETrainer": "actions.set_bpe.trainer",
    "SharedTokenizer": "actions.sharing",
    "SharedTrainer": "actions.trainer",
    "TextCorpus": "text.corpus.text_corpus",
    "TextTrainer": "text.bpe.trainer",
    "Tokenizer": "core.tokenizer",
    "Tokens": "core.tokenizer",
    "Trainer": "core.trainer",
    "TubeQuantizer": "actions.tube.quantizer",
    "Workbench": "panel.workbench",
    "count_pieces": "text.counts.counting",
    "load_actions": "actions.recordings.loading",
    "load_sample": "samples",
    "load_text": "text.corpus.loading",
    "load_tokenizer": "loading",
    "make_trainer": "training",
    "patch_lerobot": "lerobot.patch",
    "resume": "training",
}
__all__ = sorted([*_HOMES, "analysis", "plots"])

# Pickles hold these keys, so none may ever be dropped or take other arguments.
_RESTORERS = {
    "ban": ("core.run", "Ban"),
    "corpus": ("text.corpus.text_corpus", "restore_corpus"),
    "counts": ("text.counts.piece_counts", "restore_counts"),
    "hold_out": ("core.run", "HoldOut"),
    "label": ("support.visible", "label_of"),
    "quantizer": ("actions.pickles", "restore_quantizer"),
    "text_trainer": ("training", "restore_text_trainer"),
    "tokenizer": ("loading", "restore_tokenizer"),
    "units": ("text.longest_match.trainer", "Units"),
}


def _find(module: str, name: str) -> Any:
    return getattr(importlib.import_module(f"workbench.{module}"), name)


def unpickle(name: str, *arguments: object) -> object:
    """The one function that our pickles name, so that they outlast any move of a module.

    It calls a public name, or a restorer, with plain data.
    """
    place = _RESTORERS.get(name) or (_HOMES[name], name)
    return _find(*place)(*arguments)


if TYPE_CHECKING:
    from workbench import analysis as analysis
    from workbench import plots as plots
    from workbench.actions.episodes import Episodes as Episodes
    from workbench.actions.fast import FastQuantizer as FastQuantizer
    from workbench.actions.fast_plus.tokenizer import FastPlusTokenizer as FastPlusTokenizer
    from workbench.actions.flat_bpe import BPESerializer as BPESerializer
    from workbench.actions.flat_bpe import FlatBPETrainer as FlatBPETrainer
    from workbench.actions.levels.quantizer import Quantizer as Quantizer
    from workbench.actions.recordings.loading import load_actions as load_actions
    from workbench.actions.set_bpe.serializer import SetBPESerializer as SetBPESerializer
    from workbench.actions.set_bpe.trainer import SetBPETrainer as SetBPETrainer
    from workbench.actions.sharing import SharedTokenizer as SharedTokenizer
    from workbench.actions.tokenizer import ActionTokenizer as ActionTokenizer
    from workbench.actions.trainer import ActionTrainer as ActionTrainer
    from workbench.actions.trainer import SharedTrainer as SharedTrainer
    from workbench.actions.tube.quantizer import TubeQuantizer as TubeQuantizer
    from workbench.core.merges import Merge as Merge
    from workbench.core.tokenizer import Tokenizer as Tokenizer
    from workbench.core.tokenizer import Tokens as Tokens
    from workbench.core.trainer import Trainer as Trainer
    from workbench.lerobot.patch import patch_lerobot as patch_lerobot
    from workbench.loading import load_tokenizer as load_tokenizer
    from workbench.panel.workbench import Workbench as Workbench
    from workbench.processor import ActionProcessor as ActionProcessor
    from workbench.reports.document import Report as Report
    from workbench.samples import load_sample as load_sample
    from workbench.support.messages import ConfigError as ConfigError
    from workbench.text.bpe.tokenizer import BPETokenizer as BPETokenizer
    from workbench.text.bpe.tokenizer import ByteTokenizer as ByteTokenizer
    from workbench.text.bpe.trainer import TextTrainer as TextTrainer
    from workbench.text.corpus.loading import load_text as load_text
    from workbench.text.corpus.text_corpus import TextCorpus as TextCorpus
    from workbench.text.counts.counting import count_pieces as count_pieces
    from workbench.text.counts.piece_counts import PieceCounts as PieceCounts
    from workbench.text.longest_match.tokenizer import LongestMatchTokenizer as LongestMatchTokenizer
    from workbench.text.longest_match.trainer import LongestMatchTrainer as LongestMatchTrainer
    from workbench.training import make_trainer as make_trainer
    from workbench.training import resume as resume
else:

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            value = _find(_HOMES[name], name)
        elif name in __all__:
            value = importlib.import_module(f"workbench.{name}")
        else:
            raise AttributeError(f"module 'workbench' has no attribute {name!r}")
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return __all__
