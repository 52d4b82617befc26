"""Edit: extend or prune the tokenizer, change its tokens by name, and set its roles, with before and after in view."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from workbench import options
from workbench.analysis.display import shown
from workbench.analysis.encodings import settings_table
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.options import CONFIG, Option
from workbench.options.syntax import FLAG, TEMPLATE, parse_token
from workbench.panel.data import Corpus
from workbench.panel.drawing import Card, quick
from workbench.panel.elements import button, note, placeholder, row, tag, text
from workbench.panel.fields import Field, Lines, Size, Text, Tick, Toggles, Typed, as_choices
from workbench.panel.script import Script
from workbench.panel.session import Moment
from workbench.panel.setup.commands import asks_if_set_up_changed
from workbench.panel.setup.keywords import read_words
from workbench.panel.state import ROLE, State, job
from workbench.panel.views import changes
from workbench.panel.wording import in_labels
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.visible import from_signs, visible
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.training import make_trainer

TASK = Toggles("Edit", choices=as_choices("Extend", "Prune", "Add", "Retire", "Rename", "Special tokens", "Roles"))
N_NEW = Size("New tokens", "1,000", width=110)
PRUNED_SIZE = Size("Prune to size", "16,000", width=110)
KEEP = Text("Keep these", hint="such as ␣whale id:123")
WORDS = Text("New words and tags", hint="such as BRCA1 <think>")
RETIRED = Text("Tokens to retire", hint="such as ␣Google id:123")
OLD_NAME = Text("Token to rename", hint="a special or added token")
NEW_NAME = Text("New name", hint="such as <|tool|>")
SPECIAL = Text("New special tokens", hint="such as <|tool|> <pad>")
SPECIAL_IDS = Text("Or at ids", hint="such as <pad>=50300")

_N_LISTED = 12
_N_SUGGESTED = 200
_SEE_BELOW = "What that re-tokenizes is shown below."
_ONLY_BPE = "Only a BPE tokenizer of text can be edited. Train or open one under Set up."


def cards(state: State, moment: Moment) -> Iterator[Card | str]:
    tokenizer = moment.tokenizer
    if not isinstance(tokenizer, BPETokenizer):
        yield placeholder(_ONLY_BPE)
        return
    yield Card("Change", "the tokenizer at the timeline's step", TASK, *_form(state[TASK], moment))
    before: Any = moment.session.original or tokenizer
    undoing = row(button("Undo", undo, title="Take back the last edit", disabled=moment.session.undone is None))
    yield Card("Before and after", "save it under Export", quick(_settings, before, tokenizer), undoing)
    yield from changes.cards(moment)


def _form(task: str, moment: Moment) -> Iterator[str]:
    source = moment.data.training_name if moment.data else "the data under Set up, and there is none"
    special = moment.tokenizer.special_tokens
    latest = sorted(special, key=special.__getitem__)
    if task == "Extend":
        yield row(N_NEW, button("Extend it", extend, style="wb-primary"))
        yield note(f"New tokens follow the last id. They are learned from {source}.")
    elif task == "Prune":
        yield row(PRUNED_SIZE, KEEP, button("Prune it", prune, style="wb-primary"))
        yield note(f"Atoms and special tokens stay. So do the tokens that save most on {source}.")
    elif task == "Add":
        yield row(WORDS, button("Add them", add_tokens, style="wb-primary"))
        yield note("Each is found in any text, and gets one id after the last. They are not special.")
    elif task == "Retire":
        yield row(RETIRED, button("Retire them", retire_tokens, style="wb-primary"))
        yield note("Encoding never gives them again, nor the tokens built on them. Every other id stays.")
    elif task == "Rename":
        yield row(OLD_NAME, NEW_NAME, button("Rename it", rename_token, style="wb-primary"))
        yield note("It keeps its id, its roles and its places in the templates.")
        yield _last_of(latest)
    elif task == "Special tokens":
        yield row(SPECIAL, SPECIAL_IDS, button("Add them", add_special_tokens, style="wb-primary"))
        yield note(f"They follow the last id, unless you state theirs. It has {len(special):,} now.")
        yield _last_of(latest)
    else:
        fields = _config_fields(moment.tokenizer)
        lines = [str(field) for field in fields.values() if type(field) is Text]
        suggested = "".join(tag("option", "", value=token) for token in latest[-_N_SUGGESTED:])
        yield tag("div", "".join(lines), class_="wb-fields") + tag(
            "datalist", suggested, id=_suggestions(moment.tokenizer)
        )
        yield row(*(field for field in fields.values() if isinstance(field, Lines)))
        ticks = (field for field in fields.values() if isinstance(field, Tick))
        yield row(*ticks, button("Set them", configure, style="wb-primary"), middle=True)


def _last_of(tokens: list[str]) -> str:
    cut = "… " if len(tokens) > _N_LISTED else ""
    return tag("div", cut + shown("tokens", tokens[-_N_LISTED:]), class_="wb-list")


def _config_fields(tokenizer: BPETokenizer) -> dict[Option, Field[Any]]:
    """Make a field for each role and setting, whose default is the tokenizer's own. An empty one means none."""
    fields: dict[Option, Field[Any]] = {}
    for option in CONFIG:
        value, name = tokenizer.config[option.name], ROLE + option.name
        own = "" if value is None else str(value)
        if option.syntax is FLAG:
            fields[option] = Tick(option.label, "yes" if value else "no", name)
        elif isinstance(value, Mapping):
            fields[option] = Lines(option.label, "", name, f"It has several, by name: {', '.join(value)}")
        elif option.syntax is TEMPLATE:
            fields[option] = Lines(option.label, own, name, option.help)
        else:
            suggestions = _suggestions(tokenizer) if option in options.ROLES else None
            fields[option] = Text(option.label, own, name, "none", suggestions=suggestions)
    return fields


def _suggestions(tokenizer: Tokenizer) -> str:
    """Name the list of a tokenizer's special tokens, apart from those of other panels in the page."""
    return f"wb-special-{id(tokenizer)}"


def _settings(before: BPETokenizer, after: BPETokenizer) -> str:
    table = settings_table({"Before": before, "After": after})
    rows = ["<tr><th></th><th>Before</th><th>After</th></tr>"]
    for name, old, new in table.itertuples():
        marked = text(new) if old == new else f"<mark>{text(new)}</mark>"
        rows.append(f"<tr><th>{html.escape(name)}</th><td>{text(old)}</td><td>{marked}</td></tr>")
    return f'<table class="wb-table wb-prose">{"".join(rows)}</table>'


# Commands


@asks_if_set_up_changed
@job
def extend(state: State, typed: Typed) -> None:
    moment = state.now()
    n_new = whole_number(f"“{N_NEW.label}”", N_NEW.read(typed), 1, MAX_VOCAB_SIZE - moment.vocab_size)
    script, training = _learning_script(moment)
    trainer = script.call("trainer", make_trainer, training, base=moment.tokenizer)
    kept = _show(state, moment, trainer, script, has_learned=True)
    trainer.train(trainer.vocab_size + n_new)
    if moment.full.run and (moment.full.run.bans or moment.full.run.groups):
        kept += " This is a new run, without the bans or the balance of the one before."
    state.fit_size()
    state.say(f"Extended to {trainer.vocab_size:,} tokens, and every old id stays. {_SEE_BELOW}{kept}")


@asks_if_set_up_changed
@job
def prune(state: State, typed: Typed) -> None:
    moment = state.now()
    script, training = _learning_script(moment)
    chosen = {"keep": list(map(parse_token, words))} if (words := read_words(KEEP.read(typed))) else {}
    try:
        smaller, _ = script.call(
            "tokenizer, new_ids", moment.tokenizer.prune, training, PRUNED_SIZE.read(typed), **chosen
        )
    except ValueError as error:
        raise ValueError(in_labels(error, vocab_size=PRUNED_SIZE.label, keep=KEEP.label)) from None
    kept = _show(state, moment, smaller, script, has_learned=True)
    state.say(f"Pruned to {smaller.vocab_size:,} tokens, and renumbered. {_SEE_BELOW}{kept}")


@job
def add_tokens(state: State, typed: Typed) -> None:
    words = list(map(from_signs, _listed(WORDS, typed)))
    edited, kept = _edit(state, "with_tokens", words)
    ids = ", ".join(f"{visible(word)} ({edited.encode(word)[-1]})" for word in words)
    state.say(f"Now one token each: {ids}. {_SEE_BELOW}{kept}")


@job
def retire_tokens(state: State, typed: Typed) -> None:
    n_before = len(state.now().tokenizer.retired_ids)
    try:
        edited, kept = _edit(state, "without_tokens", list(map(parse_token, _listed(RETIRED, typed))))
    except ValueError as error:
        raise ValueError(in_labels(error, tokens=RETIRED.label)) from None
    state.say(f"Retired {len(edited.retired_ids) - n_before:,} in all, and every other id stays. {_SEE_BELOW}{kept}")


@job
def rename_token(state: State, typed: Typed) -> None:
    old, new = (from_signs(field.read(typed).strip()) for field in (OLD_NAME, NEW_NAME))
    if not (old and new):
        raise ValueError("Type the token and its new name first.")
    edited, kept = _edit(state, "with_renamed", {old: new})
    state.say(f"{visible(old)} is now {visible(new)} ({edited.vocabulary.added[new]}).{kept}")


@job
def add_special_tokens(state: State, typed: Typed) -> None:
    tokens: Any = read_words(SPECIAL.read(typed))
    if ids := options.SPECIAL_TOKEN_IDS.parse(read_words(SPECIAL_IDS.read(typed))):
        tokens = options.join_special_tokens(tokens, ids)
    if not tokens:
        raise ValueError("Type the new special tokens first, with spaces or commas between them.")
    edited, kept = _edit(state, "with_special_tokens", tokens)
    state.say(f"Now special: {', '.join(f'{token} ({edited.special_tokens[token]})' for token in tokens)}.{kept}")


@job
def configure(state: State, typed: Typed) -> None:
    moment = state.now()
    fields = _config_fields(moment.tokenizer)
    changed = {option: field.read(typed) for option, field in fields.items() if field.text_in(typed) != field.default}
    if not changed:
        raise ValueError("Change a field first: these are the tokenizer's own settings.")
    keywords = {option.name: _config_value(option, value) for option, value in changed.items()}
    for option, field in fields.items():  # A tokenizer that states no template would otherwise add its new BOS or EOS.
        if isinstance(field, Tick) and option.name.removeprefix("add_") in keywords and not field.read(typed):
            keywords[option.name] = False
    _, kept = _edit(state, "with_config", **keywords)
    state.say(f"Set {', '.join(option.label for option in changed)}.{kept}")


@job
def undo(state: State, typed: Typed) -> None:
    if undone := state.now().session.undone:
        state.unless_lost("Undoing", lambda: state.show(*undone), keeps_edits=True)


def _listed(field: Text, typed: Typed) -> list[str]:
    if words := read_words(field.read(typed)):
        return words
    raise ValueError(f"Fill in “{field.label}” first, with spaces or commas between them.")


def _edit(state: State, method: str, /, *arguments: object, **keywords: object) -> tuple[BPETokenizer, str]:
    """Call a method of the tokenizer that needs no data, and show its result. Return that, and what `_show` says."""
    moment = state.now()
    script = Script(moment.lines(), tokenizer=moment.tokenizer)
    edited = script.call("tokenizer", getattr(moment.tokenizer, method), *arguments, **keywords)
    return edited, _show(state, moment, edited, script)


def _config_value(option: Option, value: str | bool) -> object:
    if isinstance(value, bool):
        return value
    if not value.strip():
        return None
    return option.parse(value if option.syntax is TEMPLATE else value.strip())


def _learning_script(moment: Moment) -> tuple[Script, Corpus]:
    """Return the code so far, with the lines that load the training data, and that data."""
    data = moment.data
    if data is None:
        raise ValueError("There is no data to learn from. Choose some under Set up.")
    loading = () if moment.session.loads_data else data.lines
    return Script([*moment.lines(), *loading], tokenizer=moment.tokenizer, training=data.training), data.training


def _show(
    state: State, moment: Moment, result: Trainer[Any] | Tokenizer, script: Script, *, has_learned: bool = False
) -> str:
    """Show an edit's result. It ends a run, so the run is kept. Return sentences on that, and on what is left out."""
    sentences = ""
    if moment.trainer and moment.trainer.n_merges and not state.is_kept(moment):
        name = state.keep_all()
        sentences = f" The run so far is kept for Compare, as “{name}”."
    if n_later := moment.full.n_merges - moment.step:
        sentences += f" Before and after both lack the {n_later:,} merges past the timeline's step; Undo has them."
    session = moment.session
    if session.data and has_learned:
        session = replace(session, data=replace(session.data, is_trained_on=True), loads_data=True)
    before = session.original or moment.tokenizer
    undone = (moment.session, moment.step if n_later else None)
    state.show(replace(session, source=result, lines=script.lines, settings=None, before=before, undone=undone))
    return sentences
