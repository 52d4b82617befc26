"""`bpe-workbench report`, which chooses a notebook and runs it with the flags as its parameters."""

from pathlib import Path
from typing import Any

import click

import workbench
from workbench.cli.flags import as_list, option_flags, training_flags
from workbench.cli.train import checked_run
from workbench.options import BASE, COMPARE
from workbench.options.syntax import COLUMNS, INTEGER, NUMBER
from workbench.parameters import Values, parameter_options, scheme_options
from workbench.schemes import Scheme, schemes_for
from workbench.support.messages import InputError, Setting


@click.command(params=[*training_flags(needs_corpus=False), *option_flags([COMPARE])])
@click.option(
    "--sweep",
    multiple=True,
    callback=as_list,
    metavar="NAME=A,B",
    help="Compare the values of a setting; `none` leaves it out. Repeat it for a grid.",
)
@click.option(
    "--sample",
    metavar="NAME",
    help="In place of CORPUS, a built-in one: paragraphs, prose, code, languages or actions.",
)
@click.option("--held-out", type=float, help="The share that is measured and not trained on.  [default: 0.1]")
@click.option(
    "--token-budget",
    type=click.IntRange(1),
    metavar="INTEGER",
    help="Actions: The most tokens that your policy writes for a chunk.  [default: 256]",
)
@click.option("--dropout", type=click.FloatRange(0, 1), metavar="CHANCE", help="byte, char: Tell what dropout costs.")
@click.option("--seed", type=click.IntRange(0), metavar="INTEGER", help="The seed of that draw.  [default: 0]")
def report(**flags: Any) -> None:
    """Train, measure, and write one HTML file that needs no network.

    DIR gets report.html, report.ipynb, metrics.json, bpe.json and workbench.json.

    \b
    Examples:
      bpe-workbench report --sample code --vocab-size 4096 --out report
      bpe-workbench report languages/ --vocab-size 32768 --out report
      bpe-workbench report so101/ --scheme set_bpe --vocab-size 2048 --out report
      bpe-workbench report --robots arm=so101/ humanoid=g1/ --scheme tube --resample 15 --vocab-size 4096 --out report
      bpe-workbench report books/ --vocab-size 8192 --sweep split=gpt2,o200k --compare gpt2-folder/ --out report
      bpe-workbench report books/ --vocab-size 32768 --sweep superwords-from=none,16000,26000 --out report
      bpe-workbench report languages/ --vocab-size 32768 --sweep balance=none,self --out report
    """
    from workbench.reports.running import declared_parameters, run_report

    if (flags["corpus"] is None) == (flags["sample"] is None):
        raise click.UsageError("Give either CORPUS or --sample.")
    scheme, values = checked_run(flags)
    _check_dropout(scheme, values)
    parameters = _as_parameters(flags, values) | {"scheme": scheme.name}
    format = parameters.pop("format", None)
    if "needs_start" in values:  # A format may have settled it.
        parameters["needs_start"] = values["needs_start"]
    if "sweep" in values or "compare" in values:
        kind = "compare"
    else:
        kind = "robots" if parameters.pop("robots", False) else scheme.domain
    applicable = {*declared_parameters(kind), *scheme_options(*schemes_for(scheme.domain))}
    for name in parameters:
        if name not in applicable:
            raise InputError(Setting(name), f" does not apply to this kind of report ({kind})")

    click.echo(f"Running the {kind} report", err=True)
    click.echo(f"Wrote {run_report(kind, parameters)}")
    if format:
        exported = workbench.load_tokenizer(Path(values["out"])).export(values["out"], format)
        click.echo(f"Exported {exported}")


def _as_parameters(flags: Values, values: Values) -> dict[str, Any]:
    """Return the flags that were given as a notebook takes them: numbers and columns read, and the rest as typed."""
    read = [name for name, option in parameter_options().items() if option.syntax in (INTEGER, NUMBER, COLUMNS)]
    return {name: values[name] if name in read else typed for name, typed in flags.items() if typed is not None}


def _check_dropout(scheme: Scheme, values: Values) -> None:
    is_swept = "dropout" in values.get("sweep", ())
    if "dropout" in values and is_swept:
        raise ValueError("--dropout is swept too; give its chances in one place")
    if "dropout" in values or is_swept:
        if BASE not in scheme.options:
            raise ValueError(f"--dropout skips the merges of a BPE of text, so it does not apply to {scheme.name}")
    elif "seed" in values:
        raise ValueError("--seed fixes the draw of --dropout, so it needs that")
