"""What the row `longest_match` of the table of schemes calls."""

from collections.abc import Iterable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.core.trainer import resumed
from workbench.support.messages import ConfigError
from workbench.text.corpus.documents import TextCorpus, as_corpus
from workbench.text.definition import Definition
from workbench.text.longest_match.tokenizer import LongestMatchTokenizer
from workbench.text.longest_match.trainer import LongestMatchTask, LongestMatchTrainer
from workbench.text.longest_match.units import Units, count_units
from workbench.text.pipeline.added_tokens import AddedToken
from workbench.text.saved_form import laid_out_for, restore_pipeline, restore_vocabulary
from workbench.text.vocabulary import CHARACTERS, PAD, SPECIAL_IDS, UNK


def make_trainer(
    scheme: str, corpus: TextCorpus | Iterable[str], planned_vocab_size: int | None, **settings: Any
) -> LongestMatchTrainer:
    return LongestMatchTrainer(corpus, **settings)


def from_definition(definition: Definition) -> LongestMatchTokenizer:
    return LongestMatchTokenizer(definition)


def restore(saved: SavedForm) -> LongestMatchTokenizer:
    details = saved.details
    atoms = [char.encode() for char in details["alphabet"]]
    vocabulary = restore_vocabulary(saved, atoms, CHARACTERS).checked(lowest_id=SPECIAL_IDS[UNK])
    pipeline = restore_pipeline(details)
    has_its_specials = pipeline.added == tuple(map(AddedToken, SPECIAL_IDS))
    if not has_its_specials or vocabulary.added[PAD] != 0 or 0 in vocabulary.tokens:  # the other ids may have moved
        raise ConfigError("longest match has PAD at id 0, SOS, EOS and UNK, and no other special token")
    run = Run.from_json(details["run"], vocabulary.rules)
    return LongestMatchTokenizer(Definition(details["scheme"], laid_out_for(vocabulary, run), pipeline), run)


def resume(
    tokenizer: LongestMatchTokenizer, run: Run, corpus: Units | TextCorpus | Iterable[str]
) -> LongestMatchTrainer:
    word_level = run.settings.get("word_level", True)
    units = corpus if isinstance(corpus, Units) else count_units(as_corpus(corpus, is_read_once=True), word_level)
    start = replace(tokenizer.encoder.definition, vocabulary=tokenizer.vocabulary.truncated(0))
    return resumed(LongestMatchTrainer, LongestMatchTask(start, units, word_level), tokenizer.vocabulary.rules, run)


LongestMatchCalls: Any = SimpleNamespace(
    make_trainer=make_trainer, restore=restore, resume=resume, from_definition=from_definition
)  # TEMPORARY
