"""`bpe-workbench report`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast

import click

import workbench
from workbench.cli.early_checks import check_robot_flags, checked_scheme
from workbench.cli.flags import flag_of, given_flags, training_flags
from workbench.option_stages import domain_options, with_companions
from workbench.option_text import as_keywords
from workbench.options import BASE, SPECIAL_TOKENS
from workbench.reports.parameters import interpret
from workbench.schemes import Scheme, schemes_for


def _dropout_flags() -> list[click.Parameter]:
    return [
        click.Option(
            ["--dropout"],
            type=click.FloatRange(0, 1),
            metavar="CHANCE",
            help="byte, char: Tell what dropout costs too.",
        ),
        click.Option(["--seed"], type=click.IntRange(0), metavar="INTEGER", help="Of that draw.  [default: 0]"),
    ]


@click.command(params=[*training_flags(needs_corpus=False), *_dropout_flags()])
@click.option(
    "--sample", metavar="NAME", help="In place of CORPUS, one that is built in: code, prose, languages or actions."
)
@click.option("--held-out", type=float, help="The share that is measured and not trained on.  [default: 0.1]")
@click.option(
    "--sweep",
    multiple=True,
    metavar="NAME=A,B",
    help="Compare the values of a setting; `none` leaves it out. Repeat it for a grid.",
)
@click.option("--compare", multiple=True, metavar="TOKENIZER", help="Compare with this folder, file or hub name.")
def report(
    corpus: tuple[str, ...], out: str, scheme: str | None, format: str | None, robots: bool, **flags: Any
) -> None:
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
    from workbench.reports.running import run_report

    given = given_flags(flags | {"corpus": corpus})
    if bool(corpus) == ("sample" in given):
        raise click.UsageError("Give either CORPUS or --sample.")
    if scheme is None and given.get("sample") == "actions":
        scheme = schemes_for("actions")[0].name
    checked = [option.name for option in with_companions([BASE, SPECIAL_TOKENS]) if option.name in given]
    opened = {name: interpret(name, given[name]) for name in checked}
    chosen = checked_scheme(corpus, scheme, out, format, as_keywords(given | opened))
    check_robot_flags(chosen, format, flags["resample"], robots, flags["robot_setting"])
    kind: str = "robots" if robots else chosen.domain
    if "sweep" in given or "compare" in given:
        kind = "compare"
        given |= {"robots": True} if robots else {}
    _check_applicable(given, kind, chosen)
    _check_dropout(given, chosen)

    click.echo(f"Running the {kind} report", err=True)
    page = run_report(kind, out, {"scheme": chosen.name, **given})
    click.echo(f"Wrote {page}")
    if format:
        exported = workbench.load_tokenizer(Path(out)).export(out, format)
        click.echo(f"Exported {exported}")


def _check_dropout(given: Mapping[str, Any], scheme: Scheme) -> None:
    is_swept = "dropout" in cast(Mapping[str, object], interpret("sweep", given.get("sweep", [])))
    if "dropout" in given and is_swept:
        raise ValueError("--dropout is swept too; give its chances in one place")
    if "dropout" in given or is_swept:
        if BASE not in scheme.options:
            raise ValueError(f"--dropout skips the merges of a BPE of text, so it does not apply to {scheme.name}")
    elif "seed" in given:
        raise ValueError("--seed fixes the draw of --dropout, so it needs that")


def _check_applicable(names: Iterable[str], kind: str, scheme: Scheme) -> None:
    from workbench.reports.running import declared_parameters

    applicable = declared_parameters(kind) | domain_options(scheme.domain).keys()
    for name in names:
        if name not in applicable:
            raise ValueError(f"{flag_of(name)} does not apply to this kind of report ({kind})")
