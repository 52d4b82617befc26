"""`bpe-workbench lab | train | report`. Heavy imports wait until a command runs."""

import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import workbench

_ACTION_SCHEMES = ("set_bpe", "bpe", "fast")
_READING = ("column", "encoding", "lines", "group_by", "episode_column", "fps")
_WARM_UP = """
import workbench as wb
for corpus in map(wb.load_sample, ["prose", "actions"]):
    trainer = wb.make_trainer(corpus)
    trainer.candidates(), trainer.step()
    wb.plots.forest(trainer.tokenizer(), next(iter(corpus))[:20])
    wb.analysis.summary(trainer.tokenizer(), corpus)
"""
_UPLOAD_BYTES = 64 << 20


class _OneLineErrors(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
        try:
            options["standalone_mode"] = False
            return super().main(*args, **options)
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            sys.exit(2)
        except click.Abort:
            message, status = "stopped", 130
        except click.ClickException as error:
            message, status = error.format_message(), error.exit_code
        except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            message, status = str(error) or type(error).__name__, 1
        click.echo(f"Error: {' '.join(message.splitlines())}", err=True)
        sys.exit(status)


@click.group(cls=_OneLineErrors, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(workbench.__version__, prog_name="bpe-workbench")
def main() -> None:
    """Train and look inside BPE tokenizers, for text and for robot actions.

    \b
    Examples:
      bpe-workbench lab
      bpe-workbench train books/ --vocab-size 32768 --out tokenizer
      bpe-workbench report so101/ --scheme set_bpe --vocab-size 2048 --out report
    """


@main.command(context_settings={"ignore_unknown_options": True}, options_metavar="")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[DIR] [JUPYTERLAB OPTIONS]...")
def lab(arguments: tuple[str, ...]) -> None:
    """Open the workbench in JupyterLab.

    The notebooks and samples are copied to DIR (bpe-lab by default). Files that are there already are left alone.

    \b
    Examples:
      bpe-workbench lab
      bpe-workbench lab my-study --port 9000 --no-browser
    """
    from jupyterlab.labapp import LabApp

    from workbench.files.opening import bundled

    has_folder = bool(arguments) and not arguments[0].startswith("-")
    folder = Path(arguments[0] if has_folder else "bpe-lab").absolute()
    for source, target in ((bundled("notebooks"), folder), (bundled("data"), folder / "data")):
        for path in source.rglob("*"):
            copy = target / path.relative_to(source)
            if (
                path.is_file()
                and not {"__pycache__", ".ipynb_checkpoints"} & {*path.parts}
                and not os.path.lexists(copy)
            ):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
    click.echo(f"The notebooks are in {folder}. On first use, compiling takes about ten seconds.", err=True)
    quiet = subprocess.DEVNULL
    warming = subprocess.Popen([sys.executable, "-P", "-c", _WARM_UP], stdin=quiet, stdout=quiet, stderr=quiet)
    ours = {
        "ServerApp.root_dir": folder,
        "LabApp.default_url": "/lab/tree/workbench.ipynb",
        "ServerApp.tornado_settings": {"websocket_max_message_size": _UPLOAD_BYTES},
    }
    theirs = list(arguments[has_folder:])
    try:
        LabApp.launch_instance([f"--{key}={value}" for key, value in ours.items() if key not in str(theirs)] + theirs)
    finally:
        warming.terminate()


def _training_options(command: Callable[..., None]) -> Callable[..., None]:
    option, schemes = click.option, click.Choice(["byte", "char", "longest_match", *_ACTION_SCHEMES])
    decorators = [
        click.argument("corpus", nargs=-1, required=True),
        option("--vocab-size", type=int, required=True, help="Tokens in all, atoms and special tokens included."),
        option("--out", required=True, type=click.Path(file_okay=False), metavar="DIR", help="The folder to write to."),
        option("--scheme", type=schemes, default="byte", show_default=True, help="The last three are for actions."),
        option(
            "--format", help="Export too: huggingface, gpt2, tiktoken, uni, uni-gpt2, tsv, vocab-json or actioncodec2."
        ),
        option("--column", multiple=True, help="The column to read. For actions, repeat it or give a pattern."),
        option("--encoding", help="Of text files.  [default: utf-8]"),
        option("--lines", is_flag=True, default=None, help="Text: each line is a document."),
        option(
            "--split", help="Text: gpt2, gpt2-digits, cl100k, o200k, ascii, none or regex:PATTERN.  [default: gpt2]"
        ),
        option("--special-token", "special_tokens", multiple=True, help="Text: repeat it for each."),
        option("--ties", help="Text: lowest-ids, huggingface or greatest-bytes.  [default: lowest-ids]"),
        option("--min-frequency", type=int, help="Text: stop below this count."),
        option("--max-token-bytes", type=int, help="Text: pass over longer tokens."),
        option("--base", metavar="TOKENIZER", help="Text: extend this tokenizer, keeping its ids."),
        option(
            "--word-level/--no-word-level", default=None, help="longest_match: learn from words, or whole documents."
        ),
        option("--episode-column", help="Actions: the column of a table that numbers the episodes."),
        option("--fps", type=float, help="Actions: steps per second, where the recording does not say."),
        option("--max-error", help="Actions: the bound, or one per dimension as a,b,c.  [default: 0.5% of each range]"),
        option("--order", help="Actions: 0, 1 or 2, or one per dimension.  [default: chosen per dimension]"),
        option("--horizon", type=int, help="Actions: steps per chunk.  [default: whole episodes; a second for fast]"),
        option("--lookahead", type=int, help="Actions: the most steps that a token spans.  [default: 8]"),
        option("--spatial-vocab-size", type=int, help="set_bpe: where the spatial phase ends.  [default: halfway]"),
        option("--scale", type=float, help="fast: the factor before rounding.  [default: 10]"),
        option("--scheduler", metavar="ADDRESS", help="Count shards, or train a sweep, on this Dask cluster."),
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def _given(options: dict[str, Any]) -> dict[str, Any]:
    given = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if value not in (None, ())
    }
    if len(given.get("column", ())) == 1:
        given["column"] = given["column"][0]
    return given


def _check_early(options: dict[str, Any]) -> None:
    """What would otherwise fail only once the work is done, or with a poorer message."""
    from workbench.schemes import EXPORT_FORMATS, refuse_recordings

    scheme, format, out = options["scheme"], options["format"], Path(options["out"]).expanduser().absolute()
    existing = next(place for place in (out, *out.parents) if place.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise ValueError(f"cannot write to {out}: {existing} is no folder that you may write in")
    if scheme not in _ACTION_SCHEMES:
        refuse_recordings(list(options["corpus"]))
    if format not in (None, *EXPORT_FORMATS[scheme]):
        choices = f"choose one of {', '.join(EXPORT_FORMATS[scheme])}" if EXPORT_FORMATS[scheme] else "it has none"
        raise ValueError(f"the scheme {scheme} has no format {format!r}; {choices}")


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    from workbench.support.extras import import_extra

    if address is None:
        yield None
    else:
        with import_extra("distributed", "dask").Client(address, timeout=10) as client:
            yield client.get_executor()


@main.command()
@_training_options
@click.option("--save-counts", metavar="FILE.npz", help="Text: keep the piece counts; give them later as CORPUS.")
def train(**options: Any) -> None:
    """Train a tokenizer, and save bpe.json and workbench.json.

    CORPUS is files, folders or globs, a recording, or saved piece counts.

    \b
    Examples:
      bpe-workbench train books/ --vocab-size 32768 --special-token '<|endoftext|>' --out tokenizer
      bpe-workbench train 'shards/*.parquet' --column text --vocab-size 50000 --format huggingface --out tokenizer
      bpe-workbench train so101/ --scheme set_bpe --max-error 0.5 --vocab-size 4096 --out actions
    """
    from workbench.reports.parameters import interpret
    from workbench.schemes import load_corpus

    _check_early(options)
    settings = {name: interpret(name, value) for name, value in _given(options).items()}
    paths, scheme, vocab_size, out = (settings.pop(name) for name in ("corpus", "scheme", "vocab_size", "out"))
    format, scheduler, counts_path = (settings.pop(name, None) for name in ("format", "scheduler", "save_counts"))
    corpus = load_corpus(paths, scheme, **{name: settings.pop(name) for name in _READING if name in settings})
    click.echo(f"Training on {repr(corpus)[1:-1]}", err=True)
    if scheduler or counts_path:
        if scheme not in ("byte", "char") or "base" in settings:
            raise ValueError("--scheduler and --save-counts count pieces, which only a new byte or char tokenizer does")
        with _cluster(scheduler) as executor:
            cutting = {name: settings[name] for name in ("split", "special_tokens") if name in settings}
            if not isinstance(corpus, workbench.PieceCounts):
                corpus = workbench.count_pieces(corpus, executor=executor, **cutting)
        if counts_path:
            corpus.save(counts_path)
    trainer = workbench.make_trainer(corpus, scheme, planned_vocab_size=vocab_size, **settings)
    if hasattr(trainer, "quantizer"):
        click.echo(trainer.quantizer, err=True)
    tokenizer = trainer.train(vocab_size).tokenizer()
    click.echo(f"Saved {tokenizer.vocab_size:,} tokens to {tokenizer.save_pretrained(out)}")
    if format:
        click.echo(f"Exported {tokenizer.export(out, format)}")


@main.command()
@_training_options
@click.option("--held-out", type=float, help="The share that is measured and not trained on.  [default: 0.1]")
@click.option("--group-by", help="Text: the column that names each row's group.  [default: its file]")
@click.option(
    "--sweep", multiple=True, metavar="NAME=A,B", help="Compare the values of a setting. Repeat it for a grid."
)
@click.option("--compare", multiple=True, metavar="TOKENIZER", help="Compare with this folder, file or hub name.")
def report(**options: Any) -> None:
    """Train, measure, and write one HTML file that needs no network.

    DIR gets report.html, report.ipynb, metrics.json, bpe.json and workbench.json.

    \b
    Examples:
      bpe-workbench report languages/ --vocab-size 32768 --out report
      bpe-workbench report so101/ --scheme set_bpe --vocab-size 2048 --out report
      bpe-workbench report books/ --vocab-size 8192 --sweep split=gpt2,o200k --compare gpt2-folder/ --out report
    """
    from workbench.reports.running import run_report

    _check_early(options)
    parameters = _given(options)
    format, is_actions = parameters.pop("format", None), parameters["scheme"] in _ACTION_SCHEMES
    kind = "compare" if {"sweep", "compare"} & parameters.keys() else "actions" if is_actions else "text"
    click.echo(f"Running the {kind} report", err=True)
    click.echo(f"Wrote {run_report(kind, parameters)}")
    if format:
        click.echo(f"Exported {workbench.load_tokenizer(Path(parameters['out'])).export(parameters['out'], format)}")
