"""Edit: extend or prune the tokenizer, and give it special tokens and roles, with before and after in view."""

import html
from typing import Any

import ipywidgets as ui

from workbench import options
from workbench.analysis.display import shown
from workbench.analysis.encodings import settings_table
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.options.syntax import parse_token
from workbench.panel.elements import Html, button, card, field, note, row, show_if, styled, text
from workbench.panel.session import Moment
from workbench.panel.views.base import View
from workbench.panel.views.changes import ChangesCard
from workbench.panel.views.config_form import ConfigForm
from workbench.panel.wording import in_labels
from workbench.panel.worker import Work
from workbench.runs.origins import Edited, Extended, Pruned
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.bpe.trainer import TextTrainer
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.counts.piece_counts import PieceCounts

_N_LISTED = 12
_SEE_BELOW = "What that re-tokenizes is shown below."
_OTHER_CORPUS = "For other text, choose it under Corpus and press “Only measure on it”."


class EditView(View):
    title = "Edit"
    why_empty = "Only a BPE tokenizer of text can be edited. Train or open one under Corpus."

    def build(self) -> list[ui.Widget]:
        self.n_new = field(ui.BoundedIntText, "New tokens", 110, value=1000, min=1, max=MAX_VOCAB_SIZE)
        self.size = field(ui.BoundedIntText, "Prune to size", 110, value=16000, min=1, max=MAX_VOCAB_SIZE)
        self.keep = field(ui.Text, "Keep these", None, placeholder="such as ␣whale id:123")
        self.special = field(ui.Text, "New special tokens", None, placeholder="such as <|tool|> <pad>")
        self.special_ids = field(ui.Text, "Or at ids", None, placeholder="such as <pad>=50300")
        self.config = ConfigForm()
        self.about = Html()
        self.settings = Html()
        self.changes = ChangesCard(self.context)

        def applying(label: str, work: Work) -> ui.Button:
            return button(label, self.job(work), primary=True)

        setting = styled(row(*self.config.switches, applying("Set them", self.configure)), "wb-middle")
        self._forms = {
            "Extend": [row(self.n_new, applying("Extend it", self.extend))],
            "Prune": [row(self.size, self.keep, applying("Prune it", self.prune))],
            "Special tokens": [row(self.special, self.special_ids, applying("Add them", self.add_special_tokens))],
            "Roles": [*self.config.rows, setting],
        }
        self.task = ui.ToggleButtons(options=list(self._forms), style={"button_width": "auto"})
        self.redraw_on(self.task)
        self._undo = button("Undo", self.job(self.undo), "Take back the last edit")
        rows = [each for form in self._forms.values() for each in form]
        return [
            card("Change", "the tokenizer at the timeline's step", self.task, *rows, self.about),
            card("Before and after", "save it under Export", self.settings, row(self._undo)),
            self.changes.widget,
        ]

    def can_draw(self, moment: Moment) -> bool:
        return isinstance(moment.full, BPETokenizer)

    def draw(self, moment: Moment) -> None:
        tokenizer = _editable(moment)
        for task, form in self._forms.items():
            show_if(task == self.task.value, *form)
        self._undo.disabled = not self.session.can_undo
        self.config.show(tokenizer)
        self.about.value = _about(self.task.value, moment)
        before = self.session.before()
        self.settings.value = _settings_html(before if isinstance(before, BPETokenizer) else tokenizer, tokenizer)
        self.changes.draw(moment)

    def draw_later(self, moment: Moment) -> None:
        self.changes.draw_later(moment)

    def extend(self) -> None:
        moment = self.session.moment()
        trainer = TextTrainer(_training_text(moment), base=_editable(moment))
        kept = self._show(trainer, Extended(self.session.recipe()))
        trainer.train(trainer.vocab_size + self.n_new.value)
        if moment and moment.full.run and (moment.full.run.bans or moment.full.run.groups):
            kept += " This is a new run, without the bans or the balance of the one before."
        self.context.say(f"Extended to {trainer.vocab_size:,} tokens, and every old id stays. {_SEE_BELOW}{kept}")

    def prune(self) -> None:
        moment = self.session.moment()
        chosen: dict[str, Any] = {"vocab_size": self.size.value}
        if words := self.keep.value.split():
            chosen["keep"] = list(map(parse_token, words))
        try:
            smaller, _ = _editable(moment).prune(_training_text(moment), **chosen)
        except ValueError as error:
            raise ValueError(in_labels(error, vocab_size=self.size.description)) from None
        kept = self._show(smaller, Pruned(self.session.recipe(), chosen))
        self.context.say(f"Pruned to {smaller.vocab_size:,} tokens, and renumbered. {_SEE_BELOW}{kept}")

    def add_special_tokens(self) -> None:
        tokens: Any = self.special.value.split()
        if ids := options.SPECIAL_TOKEN_IDS.parse(self.special_ids.value.split()):
            tokens = options.join_special_tokens(tokens, ids)
        if not tokens:
            raise ValueError("Type the new special tokens first, with spaces between them.")
        edited = _editable(self.session.moment()).with_special_tokens(tokens)
        kept = self._show(edited, Edited(self.session.recipe(), "with_special_tokens", {"special_tokens": tokens}))
        ids = ", ".join(f"{token} ({edited.special_tokens[token]})" for token in tokens)
        self.context.say(f"Now special: {ids}.{kept}")

    def configure(self) -> None:
        changes = self.config.changes()
        if not changes:
            raise ValueError("Change a field first: these are the tokenizer's own settings.")
        tokenizer = _editable(self.session.moment())
        edited = tokenizer.with_config(**changes)
        kept = self._show(edited, Edited(self.session.recipe(), "with_config", changes))
        labels = ", ".join(option.label for option in options.CONFIG if option.name in changes)
        self.context.say(f"Set {labels}.{kept}")

    def undo(self) -> None:
        if self.session.can_undo:
            self.context.replace_run("Undoing", self.session.undo, keeps_edits=True)

    def _show(self, result: Trainer[Tokenizer] | Tokenizer, origin: Extended | Pruned | Edited) -> str:
        """An edit ends a run, so the run is kept. Returns sentences on that, and on any merges that are left out."""
        moment = self.session.moment()
        assert moment
        sentence = ""
        if moment.trainer and moment.trainer.n_merges and not self.session.is_kept(moment.full):
            sentence = f" The run so far is kept for Compare, as “{self.session.keep(moment.full)}”."
        if n_later := moment.full.n_merges - moment.step:
            sentence += f" Before and after both lack the {n_later:,} merges past the timeline's step; Undo has them."
        self.session.edit(result, origin)
        return sentence


def _editable(moment: Moment | None) -> BPETokenizer:
    if moment is None or not isinstance(moment.tokenizer, BPETokenizer):
        raise ValueError(EditView.why_empty)
    return moment.tokenizer


def _training_text(moment: Moment | None) -> TextCorpus | PieceCounts:
    corpus = moment.data.training if moment and moment.data else None
    if not isinstance(corpus, TextCorpus | PieceCounts):
        raise ValueError(f"There is no corpus to learn from. {_OTHER_CORPUS}")
    return corpus


def _about(task: str, moment: Moment) -> str:
    if task == "Roles":
        return ""
    if task == "Special tokens":
        special = _editable(moment).special_tokens
        latest = sorted(special, key=special.__getitem__)[-_N_LISTED:]
        cut = "… " if len(latest) < len(special) else ""
        advice = note(f"They follow the last id, unless you state theirs. It has {len(special):,} now.")
        return f'{advice}<div class="wb-list">{cut}{shown("tokens", latest)}</div>'
    effects = {
        "Extend": "New tokens follow the last id. They are learned from",
        "Prune": "Atoms and special tokens stay. So do the tokens that save most on",
    }
    corpus = repr(moment.data.corpus)[1:-1] if moment.data else "no corpus"
    advice = "" if moment.trainer else f" {_OTHER_CORPUS}"
    return note(f"{effects[task]} the loaded corpus ({corpus.partition(': ')[2] or corpus}).{advice}")


def _settings_html(before: BPETokenizer, after: BPETokenizer) -> str:
    table = settings_table({"Before": before, "After": after})
    rows = ["<tr><th></th><th>Before</th><th>After</th></tr>"]
    for name, old, new in table.itertuples():
        marked = text(new) if old == new else f"<mark>{text(new)}</mark>"
        rows.append(f"<tr><th>{html.escape(name)}</th><td>{text(old)}</td><td>{marked}</td></tr>")
    return f'<table class="wb-table wb-settings">{"".join(rows)}</table>'
