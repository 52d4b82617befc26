"""The form that says what to load and how to train on it. Its fields come from the tables of options and schemes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ipywidgets as ui

from workbench.actions.checks import per_dimension, positive
from workbench.analysis.inputs import has_episodes
from workbench.options import KINDS, MAX_ERROR, ORDER, RESAMPLE, Option, with_stated_ids
from workbench.panel.data import Corpus, Data, Loaded, episodes_of
from workbench.panel.elements import Fold, field, row, show_if, styled, typed_path
from workbench.panel.option_fields import OptionFields
from workbench.panel.upload import Upload
from workbench.panel.views.corpus_kinds import KindsForm
from workbench.panel.views.corpus_reading import ReadingForm
from workbench.panel.views.corpus_robots import OWN_OPTIONS, Added, RobotsForm
from workbench.panel.wording import is_for_one_robot
from workbench.parameters import kinds_among, load_counts, load_data, settings_by_robot, stage_options
from workbench.runs.kinds import kind_by_dimension
from workbench.runs.origins import CorpusOrigin, Files, Pasted, Sample
from workbench.samples import SAMPLES, load_sample
from workbench.schemes import SCHEMES, Scheme, scheme_named, schemes_for
from workbench.support.messages import SEVERAL_ROBOTS, InputError, Setting, parts_of, settings_in
from workbench.text.corpus.text_corpus import TextCorpus


class CorpusForm:
    """The form for a new run. `on_change` asks for `look` to be called soon, as that reads files."""

    def __init__(self, on_change: Callable[[], object], on_add_robot: Callable[[], object]) -> None:
        samples = {title: name for name, title in SAMPLES.items()}
        schemes = [(_label(scheme), scheme.name) for scheme in SCHEMES.values()]
        self.source = ui.ToggleButtons(options=["Sample", "Path", "Upload", "Paste"], style={"button_width": "auto"})
        self.sample = field(ui.Dropdown, "Sample corpus", None, options=samples)
        self.path = field(ui.Text, "File, folder or glob", None, placeholder="books/*.txt, or a LeRobot folder")
        self.upload = Upload(on_change)
        self.pasted = field(ui.Textarea, "Text to train on", None, rows=4)
        self.scheme = field(ui.Dropdown, "Scheme", 180, options=schemes)
        self.share = field(ui.BoundedIntText, "Held out (%)", 80, value=10, min=0, max=90)
        self.files = ReadingForm(on_change)
        self.reading = self.files.fields
        self.settings = OptionFields(stage_options("training").values())
        self.rate = OptionFields([RESAMPLE])
        self.kinds = KindsForm(self.settings, on_change)
        self.robots = RobotsForm(on_add_robot)
        self._picked_domain: str | None = None  # the domain that the user picked, as opposed to a look
        self._is_picking = False
        self._sources = {
            "Sample": row(self.sample),
            "Path": row(self.path),
            "Upload": styled(row(self.upload, self.upload.remark), "wb-middle"),
            "Paste": row(self.pasted),
        }
        plain = [option for option in stage_options("training").values() if option not in KINDS]
        common = self.settings.of(option for option in plain if option.is_common)
        rare = self.settings.of(option for option in plain if not option.is_common)
        self._kinds_fold = Fold("Kinds of dimension", self.kinds.widget)
        self._more_fold = Fold("More settings", row(*rare, *self.rate.widgets.values()))
        self._robots_fold = Fold("Several robots", self.robots.widget)
        self._folds = [self._kinds_fold, self._more_fold, self._robots_fold]
        self.rows = [
            self.source,
            *self._sources.values(),
            self.files.widget,
            row(self.scheme, self.share, *common),
            *(fold.widget for fold in self._folds),
        ]

        self.sample.observe(self._match_source, "value")
        self.source.observe(self._match_source, "value")
        self.scheme.observe(self._note_pick, "value")
        folded = [*rare, *self.settings.of(KINDS), *self.rate.widgets.values(), self.robots.listed]
        for widget in (self.source, self.scheme, *folded):
            widget.observe(self._show_fields, "value")
        for widget in (self.source, self.sample, self.scheme, self.path):
            widget.observe(lambda _: on_change(), "value")
        self._show_fields()

    @property
    def chosen_scheme(self) -> Scheme:
        return scheme_named(self.scheme.value)

    def chosen_settings(self) -> dict[str, object]:
        """Return the settings of the chosen scheme that differ from their defaults."""
        return self.settings.chosen(self.chosen_scheme.options)

    def start_from(self, scheme: str, share: float, *, is_given: bool) -> None:
        """Show what the panel was opened on. A corpus that was given came from a cell."""
        if is_given:
            self.source.options = ["Current", *self.source.options]
            self.source.value = "Current"
        if share:
            self.share.value = round(100 * share)
        self._pick(scheme)

    def unfold_for(self, error: Exception) -> None:
        """Unfold the fields of the settings that an error names."""
        settings = settings_in(error)
        fields = self.settings.widgets | self.rate.widgets
        named = [fields[setting.name] for setting in settings if setting.name in fields]
        for fold in self._folds:
            if any(map(fold.holds, named)):
                fold.unfold()
        if SEVERAL_ROBOTS in settings or is_for_one_robot(error):
            self._robots_fold.unfold()

    def look(self, *, afresh: bool = False) -> None:
        """Look at the path or the upload. What is found there picks text or actions."""
        is_new = self.files.look(self._location(), afresh=afresh)
        domains = self.files.found.domains
        if is_new and domains:
            self._pick_for(self._picked_domain if self._picked_domain in domains else domains[0])
        self.files.show(self.chosen_scheme.domain)

    def try_reading(self, current: Loaded | None) -> None:
        """Read enough of a recording to offer its dimensions. It follows a `look`."""
        self.files.try_reading()
        corpus: Corpus | None = self.files.episodes
        if self.source.value == "Sample" and self.chosen_scheme.domain == "actions":
            corpus = load_sample(self.sample.value)
        elif self.source.value == "Current":
            corpus = current.corpus if isinstance(current, Data) else None
        elif corpus is None and isinstance(current, Data) and self._names(current.origin):  # It is too large to try.
            corpus = current.corpus
        if self.kinds.show(corpus if has_episodes(corpus) else None):
            self._kinds_fold.unfold()

    def add_robot(self) -> str:
        """Add the recording that the form names. All that is its own leaves the form, to make room for the next."""
        self.look(afresh=True)
        settings = self.settings.chosen(option for option in self.chosen_scheme.options if option in OWN_OPTIONS)
        corpus, origin = self._load()
        assert isinstance(origin, Files)
        kind_by_dimension(episodes_of(corpus), kinds_among(settings))  # This raises if they do not suit it.
        for option in (MAX_ERROR, ORDER):
            per_dimension(option.name, settings.get(option.name), len(episodes_of(corpus).names))
        fields = (self.path, *self.reading.widgets.values(), *self.settings.of(OWN_OPTIONS))
        typed = {widget: widget.value for widget in fields} | {self.source: "Path", self.path: str(origin.path)}
        name = self.robots.add(Added(episodes_of(corpus), origin, settings, typed))
        for widget in fields:
            widget.value = ""
        return name

    def chosen_data(self, current: Data | None) -> Data:
        """Return the chosen corpus, whole. `current` is what is loaded now."""
        return self._at_rate(self._as_read(current), self.settings.chosen(self._offered(KINDS)))

    def chosen_run(self, current: Loaded | None) -> tuple[Loaded, dict[str, Any]]:
        """Return what a new run is to train on, and its settings."""
        settings: dict[str, Any] = self.chosen_settings()
        if self._offers_robots and self.robots.added:
            self._check_added(settings)
            robots = {
                name: Data(each.episodes, each.episodes, origin=each.origin) for name, each in self.robots.added.items()
            }
            own = {name: dict(each.settings) for name, each in self.robots.added.items()}
        elif self.source.value == "Current" and current and not isinstance(current, Data):
            robots = dict(current)
            own = {name: {} for name in robots}
        else:
            return self._split(self.chosen_data(current if isinstance(current, Data) else None)), settings
        if KINDS[0] not in self.chosen_scheme.options:
            titles = ", ".join(scheme.title for scheme in SCHEMES.values() if KINDS[0] in scheme.options)
            raise ValueError(f"Several robots can share a vocabulary of these schemes: {titles}.")
        for name, data in robots.items():
            try:
                robots[name] = self._split(self._at_rate(data, settings | own[name]))
            except ValueError as error:
                raise InputError(f"robot {name!r}: ", *parts_of(error)) from None
        return robots, settings_by_robot(settings, own)

    @property
    def _offers_robots(self) -> bool:
        return self.chosen_scheme.domain == "actions" and self.source.value in ("Path", "Upload")

    def _names(self, origin: CorpusOrigin) -> bool:
        try:
            return origin == Files(self._location(), self.chosen_scheme.domain, self.files.chosen())
        except ValueError:  # a field is half typed
            return False

    def _offered(self, options: Iterable[Option]) -> list[Option]:
        return [option for option in options if option in self.chosen_scheme.options]

    def _check_added(self, settings: Mapping[str, Any]) -> None:
        location = self._location()
        if location and all(each.origin.path != location for each in self.robots.added.values()):
            raise ValueError(
                f"{location} is not among the robots. Press “Add as a robot”, or remove them to train on it alone."
            )
        for option in OWN_OPTIONS:
            is_overruled = all(option.name in each.settings for each in self.robots.added.values())
            if option.name in settings and (option in KINDS or is_overruled):
                raise InputError(
                    "Each robot has its own ",
                    Setting(option.name),
                    ", so empty that field. To set it for one, press “Change” beside it under ",
                    SEVERAL_ROBOTS,
                    ", and add it again.",
                )

    def _as_read(self, current: Data | None) -> Data:
        if current and self.source.value == "Current":
            return current.unsplit()
        if self.source.value == "Current":
            raise ValueError("No corpus is loaded now. Choose a sample, a path, an upload or pasted text.")
        self.look()
        corpus, origin = self._load()
        return Data(corpus, corpus, origin=origin)

    def _at_rate(self, data: Data, settings: Mapping[str, Any]) -> Data:
        fps = self.rate.chosen([RESAMPLE]).get(RESAMPLE.name) if has_episodes(data.corpus) else None
        if fps is None or fps == episodes_of(data.corpus).fps:
            return data
        return data.resampled(positive(Setting(RESAMPLE.name), fps), kinds_among(settings))

    def _split(self, data: Data) -> Data:
        return Data.split(data.corpus, self.share.value / 100, data.origin)

    def _load(self) -> tuple[Corpus, CorpusOrigin]:
        """Load the chosen corpus. It follows a `look`."""
        match self.source.value:
            case "Sample":
                return load_sample(self.sample.value), Sample(self.sample.value)
            case "Paste":
                if not self.pasted.value:
                    raise ValueError("The corpus is empty: paste some text first.")
                return TextCorpus([self.pasted.value]), Pasted(self.pasted.value)
            case "Upload" if self.upload.stored is None:
                raise ValueError(self.upload.why_none)
        path = self._location()
        if not path:
            raise ValueError("Give a file, a folder or a glob first.")
        scheme = self.chosen_scheme
        options = self.files.chosen()
        counts = load_counts([path]) if scheme.domain == "text" else None
        corpus = load_data(scheme, {"corpus": [path], **options}) if counts is None else counts
        return corpus, Files(path, scheme.domain, options)

    def _location(self) -> str:
        locations = {"Path": typed_path(self.path), "Upload": str(self.upload.stored or "")}
        return locations.get(self.source.value, "")

    def _match_source(self, _: object) -> None:
        if self.source.value == "Sample":
            self._pick_for("actions" if self.sample.value == "actions" else "text")
        elif self.source.value == "Paste":
            self._pick_for("text")

    def _pick_for(self, domain: str) -> None:
        if self.chosen_scheme.domain != domain:
            self._pick(schemes_for(domain)[0].name)

    def _pick(self, scheme: str) -> None:
        self._is_picking = True
        self.scheme.value = scheme
        self._is_picking = False

    def _note_pick(self, _: object) -> None:
        self._picked_domain = None if self._is_picking else self.chosen_scheme.domain

    def _show_fields(self, _: object = None) -> None:
        scheme = self.chosen_scheme
        for name, widget in self._sources.items():
            show_if(name == self.source.value, widget)
        show_if(self.source.value in ("Path", "Upload"), self.files.widget)
        self.files.show(scheme.domain)
        self.settings.show_only(scheme.options)

        rates = [RESAMPLE] if scheme.domain == "actions" else []
        self.rate.show_only(rates)

        kinds = self._offered(KINDS)
        rare = [option for option in with_stated_ids(scheme.options) if not option.is_common and option not in KINDS]
        self._kinds_fold.show(kinds, self.settings.n_filled(kinds))
        self._more_fold.show(rare or rates, self.settings.n_filled(rare) + self.rate.n_filled(rates))
        self._robots_fold.show(self._offers_robots, len(self.robots.added))


def _label(scheme: Scheme) -> str:
    title = scheme.title[:1].upper() + scheme.title[1:]
    return title if scheme.domain == "text" else f"{title} ({scheme.domain})"
