"""`bpe-workbench train`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

import workbench
from workbench.cli.cluster import cluster
from workbench.cli.early_checks import check_robot_flags, checked_scheme
from workbench.cli.flags import either, given_flags, training_flags
from workbench.cli.printing import print_changes, save
from workbench.files.saving import check_writable
from workbench.option_stages import Stage, stage_options
from workbench.option_text import as_keywords
from workbench.options import BASE, OVER_GROUPS, SUPERWORDS_FROM
from workbench.reports.parameters import interpret
from workbench.schemes import SCHEMES, Scheme

if TYPE_CHECKING:
    from workbench import ActionTrainer, Episodes, PieceCounts, SharedTrainer, TextCorpus


@click.command(params=training_flags())
@click.option("--save-counts", metavar="FILE.npz", help="Text: keep the piece counts; give them later as CORPUS.")
def train(
    corpus: tuple[str, ...],
    vocab_size: int,
    out: str,
    scheme: str | None,
    format: str | None,
    scheduler: str | None,
    save_counts: str | None,
    resample: float | None,
    robots: bool,
    robot_setting: tuple[str, ...],
    **flags: object,
) -> None:
    """Train a tokenizer, and save bpe.json and workbench.json.

    CORPUS is files, folders or globs, a recording, or saved piece counts.

    \b
    Examples:
      bpe-workbench train books/ --vocab-size 32768 --special-token '<|endoftext|>' --out tokenizer
      bpe-workbench train 'shards/*.parquet' --column text --vocab-size 50000 --format huggingface --out tokenizer
      bpe-workbench train books/ --vocab-size 32768 --superwords-from 26000 --out superwords
      bpe-workbench train languages/ --vocab-size 32768 --balance parallel/ --out balanced
      bpe-workbench train so101/ --scheme set_bpe --max-error 0.5 --vocab-size 4096 --out actions
      bpe-workbench train --robots arm=so101/ humanoid=g1/ --scheme tube --resample 15 --vocab-size 4096 --out shared
      bpe-workbench train hindi/ --base openai-community/gpt2 --vocab-size 52000 --old-corpus english/ --out extended
    """
    from workbench.runs.parallel import with_parallel
    from workbench.runs.reading import load_corpus
    from workbench.runs.robots import resampled

    options = as_keywords({name: interpret(name, value) for name, value in given_flags(flags).items()})
    chosen = checked_scheme(corpus, scheme, out, format, options)
    if scheduler or save_counts is not None:
        _check_countable(chosen, options)
    if save_counts is not None:
        _check_counts_file(Path(save_counts), corpus)
    check_robot_flags(chosen, format, resample, robots, robot_setting)
    if robots:
        shared = _shared_trainer(corpus, robot_setting, resample, chosen, vocab_size, options)
        save(shared.train(vocab_size).tokenizer(), out, None)
        return

    reading = _keywords("reading", options)
    data = load_corpus(list(corpus), chosen.name, **reading)
    if resample is not None:
        data = resampled(cast("Episodes", data), resample, options)
    old_corpus = workbench.load_text(options["old_corpus"], **reading) if "old_corpus" in options else None
    description = repr(data)[1:-1]
    click.echo(f"Training on {description}", err=True)
    settings = with_parallel(_keywords("training", options), reading, data)
    material: object = data
    if scheduler or save_counts:
        material = _count(cast("TextCorpus | PieceCounts", data), options, scheduler, save_counts)

    trainer = workbench.make_trainer(material, chosen.name, planned_vocab_size=vocab_size, **settings)
    if chosen.domain == "actions":
        click.echo(cast("ActionTrainer", trainer).quantizer, err=True)
    tokenizer = trainer.train(vocab_size).tokenizer()

    save(tokenizer, out, format)
    if BASE.name in options:
        if old_corpus is None:
            heading = "On a sample of English prose (--old-corpus names other text):"
            print_changes(heading, options[BASE.name], tokenizer, workbench.load_sample())
        else:
            print_changes("On the old corpus:", options[BASE.name], tokenizer, old_corpus)


def _keywords(stage: Stage, options: Mapping[str, object]) -> dict[str, Any]:
    taken = stage_options(stage)
    return {name: value for name, value in options.items() if name in taken}


def _shared_trainer(
    corpus: Sequence[str],
    own_entries: Sequence[str],
    rate: float | None,
    scheme: Scheme,
    vocab_size: int,
    options: Mapping[str, object],
) -> "SharedTrainer":
    from workbench.runs import robots

    sources = robots.robot_sources(corpus)
    own = robots.own_settings(own_entries, sources)
    recordings = robots.load_robots(sources, _keywords("reading", options), own)
    for name, episodes in recordings.items():
        if rate is not None:
            with robots.naming(name):
                recordings[name] = robots.resampled(episodes, rate, {**options, **own[name]})
        click.echo(f"Training on {name}, {repr(recordings[name])[1:-1]}", err=True)
    settings = robots.settings_by_robot(_keywords("training", options), own)
    trainer = workbench.make_trainer(recordings, scheme.name, planned_vocab_size=vocab_size, **settings)
    for name, quantizer in trainer.quantizers.items():
        click.echo(f"{name}: {quantizer}", err=True)
    return trainer


def _check_counts_file(path: Path, corpus: Sequence[str]) -> None:
    check_writable(path.parent, [path.name])
    if path.exists() and any(Path(each).exists() and path.samefile(each) for each in corpus):
        raise ValueError(f"--save-counts would write over {path}, which is part of CORPUS; give another name")


def _check_countable(scheme: Scheme, options: Mapping[str, object]) -> None:
    if not scheme.takes_counts or BASE.name in options:
        names = [each.name for each in SCHEMES.values() if each.takes_counts]
        raise ValueError(f"--scheduler and --save-counts count pieces, which only a new {either(names)} tokenizer does")
    if SUPERWORDS_FROM.name in options:
        raise ValueError("superwords need running text, not counts; leave out --scheduler and --save-counts")


def _count(
    data: "TextCorpus | PieceCounts", options: Mapping[str, object], scheduler: str | None, saved_as: str | None
) -> "PieceCounts | dict[str, PieceCounts]":
    """By group, if the settings tell groups apart. The file has their sum."""
    by_group = {}
    with cluster(scheduler) as executor:
        counting = {"executor": executor, **_keywords("counting", options)}
        if isinstance(data, workbench.PieceCounts):
            counts = data
        elif any(option.name in options for option in OVER_GROUPS):
            by_group = {name: workbench.count_pieces(part, **counting) for name, part in data.groups.items()}
            first, *others = by_group.values()
            counts = sum(others, first)
        else:
            counts = workbench.count_pieces(data, **counting)
    if saved_as:
        counts.save(saved_as)
    return by_group or counts
