"""What the rows `byte` and `char` of the table of schemes call."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any, cast

from workbench.core.run import Phase, Run, Settings
from workbench.core.saved_form import SavedForm
from workbench.core.trainer import resumed
from workbench.files.finding import short_names
from workbench.support.arrays import Array
from workbench.support.checks import one_of, whole_number
from workbench.support.messages import ConfigError
from workbench.text.bpe.balance import (
    Parallel,
    counted_parallel,
    is_ratios,
    lacks_parallel,
    restored_parallel,
    without_text,
)
from workbench.text.bpe.material import Material, Trainable, prepare
from workbench.text.bpe.settings import checked_settings
from workbench.text.bpe.special_ids import LaterTokens
from workbench.text.bpe.superwords import DIGIT_RULES, DIGITS_OF_THE_PAPER, pipelines_of, two_phases
from workbench.text.bpe.task import BPETask
from workbench.text.bpe.tokenizer import BPETokenizer, ByteTokenizer
from workbench.text.bpe.trainer import TextTrainer
from workbench.text.corpus.documents import as_corpus, corpus_of
from workbench.text.definition import Definition
from workbench.text.pipeline.splitting import Splitter
from workbench.text.saved_form import laid_out_for, restore_pipeline, restore_vocabulary
from workbench.text.vocabulary import BYTE_TOKENS, Alphabet, TextVocabulary


def make_trainer(scheme: str, corpus: Trainable, planned_vocab_size: int | None, **settings: Any) -> TextTrainer:
    return TextTrainer(corpus, unit=scheme, **settings)


def from_definition(definition: Definition) -> BPETokenizer:
    return BPETokenizer(definition)


def restore(saved: SavedForm) -> BPETokenizer:
    details = saved.details
    vocabulary = _restore_vocabulary(saved)
    if details["max_seq_len"] is not None:
        return ByteTokenizer(details["max_seq_len"])
    run = _restore_run(details["run"], vocabulary.rules)
    if "trailing" in details:
        vocabulary = replace(vocabulary, trailing=tuple(details["trailing"]))
        if vocabulary.with_trailing(vocabulary.trailing).added != vocabulary.added:
            raise ConfigError("the trailing special tokens do not follow the last token")
    else:
        vocabulary = laid_out_for(vocabulary, run)
    definition = Definition(details["scheme"], vocabulary, restore_pipeline(details))
    LaterTokens.of(definition, run)  # so that a damaged record of them is refused on opening
    return BPETokenizer(definition.checked(), run)


def _restore_run(saved: Any, rules: Array) -> Run | None:
    if saved and "parallel" in saved.get("kept", {}):
        saved = saved | {"kept": saved["kept"] | {"parallel": restored_parallel(saved["kept"]["parallel"])}}
    if saved is None or "superwords_from" not in saved["settings"]:
        return Run.from_json(saved, rules)

    def phases_of(settings: Settings, own_rules: Array) -> tuple[Phase, ...]:
        n_word_merges = whole_number("run.n_word_merges", saved["n_word_merges"], 0, len(own_rules))
        return two_phases(settings, n_word_merges, len(own_rules))

    Splitter.from_json(saved["kept"]["first_split"])
    one_of("run.kept.digits", saved["kept"].get("digits", DIGITS_OF_THE_PAPER), DIGIT_RULES)
    return Run.from_json(saved, rules, phases_of)


def _restore_vocabulary(saved: SavedForm) -> TextVocabulary:
    details = saved.details
    alphabet = Alphabet.from_json(details.get("alphabet", {}))
    atoms = list(map(alphabet.token, details["atoms"])) if "atoms" in details else BYTE_TOKENS
    scores = {id: float(score) for id, score in enumerate(details.get("scores", ())) if score is not None}
    vocabulary = restore_vocabulary(saved, atoms, alphabet)
    return replace(vocabulary, ignore_merges=bool(details["ignore_merges"]), scores=scores).checked()


def resume(tokenizer: BPETokenizer, run: Run, corpus: Trainable, balance: object = None) -> TextTrainer:
    later = LaterTokens.of(tokenizer.encoder.definition, run)
    start = tokenizer.truncate(run.first_rank).encoder.definition
    start = later.taken_from(start) if later else start
    settings = checked_settings(**run.settings)
    material = prepare(corpus, start.pipeline, settings)
    if material.groups and material.fingerprint != run.fingerprint:
        material = _named_from_shared_folder(material)
    if run.groups and material.groups.keys() == set(run.groups):  # their order breaks ties
        material = replace(material, groups={name: material.groups[name] for name in run.groups})
    if material.fingerprint == run.fingerprint:  # a wrong corpus is the first thing to mend
        run = _with_balance(run, balance, start, material)
    task = BPETask(start, run.n_base_merges is not None, settings, material, run.kept, later)
    return resumed(TextTrainer, task, tokenizer.vocabulary.rules, run)


def _named_from_shared_folder(material: Material) -> Material:
    """Runs of format 2 name each file's group by its whole path below the folder that all files share."""
    if material.text is None or not material.text.files or material.text.contents.has_group_column:
        return material
    contents = material.text.contents
    names = dict(zip((source.group for _, source in contents.sources), short_names(material.text.files), strict=True))
    groups = {names[name]: counts for name, counts in material.groups.items()}
    return replace(material, groups=groups, text=corpus_of(contents.renamed(names)))


def _with_balance(run: Run, balance: object, start: Definition, material: Material) -> Run:
    """The run with the counts of its parallel text. Whatever is given must be what it had."""
    if balance is None:
        if lacks_parallel(run):
            raise ValueError("this run was balanced on a parallel corpus, which is not saved; pass it as balance=")
        return run
    if is_ratios(balance) or "parallel" not in run.kept:
        if balance != run.settings["balance"]:
            raise ValueError(f"this run has balance={run.settings['balance']!r:.200}, and cannot take another")
        return run
    parallel = counted_parallel(as_corpus(balance), pipelines_of(start, run.kept), material.groups)
    if list(map(without_text, parallel)) != list(map(without_text, run.kept["parallel"])):
        raise ValueError("balance= is not the parallel corpus that the run was balanced on")
    return replace(run, kept={**run.kept, "parallel": parallel})


def restore_trainer(tokenizer: BPETokenizer, corpus: Trainable, parallel: list[Parallel] | None) -> TextTrainer:
    """From a pickle, which holds the counts of a parallel text beside the tokenizer."""
    run = cast(Run, tokenizer.run)
    return resume(tokenizer, replace(run, kept={**run.kept, "parallel": parallel}) if parallel else run, corpus)


TextBPECalls: Any = SimpleNamespace(
    make_trainer=make_trainer, restore=restore, resume=resume, from_definition=from_definition
)  # TEMPORARY
