"""`bpe-workbench`, with a file for each command. Heavy imports wait until a command runs."""

import click

import workbench
from workbench.cli import check, edit, encode, lab, report, show, train
from workbench.cli.errors import OneLineErrors
from workbench.support.process import trim_process


@click.group(
    cls=OneLineErrors,
    commands=[lab.lab, train.train, report.report, show.show, check.check, edit.edit, encode.encode],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(workbench.__version__, prog_name="bpe-workbench")
@click.pass_context
def main(context: click.Context) -> None:
    """Train and look inside BPE tokenizers, for text and for robot actions.

    \b
    Examples:
      bpe-workbench lab
      bpe-workbench train books/ --vocab-size 32768 --out tokenizer
      bpe-workbench report so101/ --scheme set_bpe --vocab-size 2048 --out report
      bpe-workbench show openai-community/gpt2 --text 'Hello world'
      bpe-workbench check tokenizer/ books/
      bpe-workbench edit tokenizer.model --format huggingface --out converted
      bpe-workbench encode tokenizer/ books/ --separator eos --out train.bin
    """
    if context.invoked_subcommand != "lab":  # Its kernels are the user's.
        trim_process()
