"""The table of options tells the truth about the library, and typed values are read by their syntax."""

import inspect
import re

import pytest

import workbench as wb
from workbench import options
from workbench.options import Option, parse_keywords
from workbench.parameters import parameter_options
from workbench.schemes import SCHEMES
from workbench.support.messages import Setting, settings_in
from workbench.text.pipeline.normalizers import NAMED
from workbench.text.split.pattern import PATTERNS

TEXT = wb.TextCorpus({"en": ["low lower lowest"], "de": ["tief tiefer"]})
EPISODES = [[[0.0, 0.1, 0.0], [1.0, 0.0, 0.2], [2.0, 0.3, 0.1], [1.5, 0.2, 0.3]]]
VALUES = {
    "split": "ascii",
    "normalizer": "nfc",
    "special_tokens": ["<s>"],
    "ties": "huggingface",
    "min_frequency": 2,
    "max_token_bytes": 2,
    "weights": {"de": 3},
    "temperature": 0.5,
    "balance": {"en": 1, "de": 2},
    "superwords_from": 260,
    "superwords_sample": 10,
    "word_level": False,
    "max_error": 0.25,
    "order": 2,
    "horizon": 3,
    "needs_start": False,
    "angles": [0],
    "rotations": {(0, 1, 2): "rotvec"},
    "deltas": [0],
    "binary": {0: 0.5},
    "lookahead": 3,
    "spatial_vocab_size": 3000,
    "scale": 3,
}
SETTINGS = [(scheme.name, option.name) for scheme in SCHEMES.values() for option in scheme.options]


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}


def saved(trainer, folder):
    trainer.tokenizer().save_pretrained(folder)
    return [path.read_bytes() for path in sorted(folder.iterdir())]


@pytest.mark.parametrize(("scheme", "name"), SETTINGS)
def test_each_option_of_a_scheme_changes_what_it_saves(scheme, name, tmp_path):
    corpus = TEXT if SCHEMES[scheme].domain == "text" else wb.load_actions(EPISODES)
    needed = {"superwords_from": 260} if name == "superwords_sample" else {}
    plain = wb.make_trainer(corpus, scheme, **needed)
    if name == "base":
        value = wb.make_trainer(corpus, scheme).train(257).tokenizer()
    elif (scheme, name) == ("fast", "order"):
        value = 1
    else:
        value = VALUES[name]
    changed = wb.make_trainer(corpus, scheme, **needed, **{name: value})
    assert saved(changed, tmp_path / "changed") != saved(plain, tmp_path / "plain")


def test_the_other_options_are_keywords_of_their_calls():
    takers = [
        (options.READING["text"], wb.load_text),
        (options.READING["actions"], wb.load_actions),
        (options.COUNTING, wb.count_pieces),
        (options.OPENING, wb.load_tokenizer),
        (options.SAMPLING, wb.BPETokenizer.encode),
        (options.CONFIG, wb.BPETokenizer.with_config),
        (options.QUANTIZING, wb.Quantizer.fit),
        (options.QUANTIZING, wb.analysis.rate_distortion),
    ]
    for stated, function in takers:
        assert {option.name for option in stated} <= keywords(function)


def test_every_declared_option_is_taken_and_has_a_name_of_its_own():
    declared = [value for value in vars(options).values() if isinstance(value, Option)]
    assert sorted(option.name for option in declared) == sorted(parameter_options())


def test_stated_choices_are_the_librarys():
    assert set(options.SPLIT.choices) == {*PATTERNS, "none"}
    assert set(options.NORMALIZER.choices) == {*NAMED, "none"}
    with pytest.raises(ValueError, match=f"choose one of {', '.join(options.TIES.choices)}$"):
        wb.TextTrainer(TEXT, ties="a coin")


@pytest.mark.parametrize("option", [options.SPLIT, options.NORMALIZER, options.TIES], ids=lambda option: option.name)
def test_a_stated_default_is_the_librarys(option, tmp_path):
    stated = wb.make_trainer(TEXT, **{option.name: option.parse(option.default)})
    assert saved(stated, tmp_path / "stated") == saved(wb.make_trainer(TEXT), tmp_path / "plain")


@pytest.mark.parametrize(
    ("option", "text", "expected"),
    [
        (options.HORIZON, " 12 ", 12),
        (options.SCALE, "2.5", 2.5),
        (options.LINES, "False", False),
        (options.SPECIAL_TOKENS, "007, 8", ["007, 8"]),
        (options.ORDER, "1", 1),
        (options.MAX_ERROR, "1e-3, 2", [0.001, 2]),
        (options.SPLIT, "none", None),
        (options.WEIGHTS, "hi=5, a=b.txt = 0.5;en=1", {"hi": 5, "a=b.txt": 0.5, "en": 1}),
        (options.BALANCE, "en=1,hi=2.5", {"en": 1, "hi": 2.5}),
        (options.BALANCE, "split=dev/*.txt", "split=dev/*.txt"),
        (options.SPLIT, "o200k", "o200k"),
    ],
)
def test_typed_text_is_read_by_its_syntax(option, text, expected):
    assert repr(option.parse(text)) == repr(expected)


def special_tokens(tokens, ids):
    typed = {"special_tokens": tokens, "special_token_ids": ids}
    return parse_keywords([options.SPECIAL_TOKENS], typed)["special_tokens"]


def test_special_tokens_are_literal_and_their_ids_are_stated_apart():
    assert special_tokens(["<s>", "a=1", "="], None) == ["<s>", "a=1", "="]
    assert special_tokens(["<s>", "b=2"], ["<pad>=0", "a=1=7"]) == {"<pad>": 0, "a=1": 7, "<s>": None, "b=2": None}
    with pytest.raises(ValueError, match="names the token '<s>' twice"):
        special_tokens(None, ["<s>=0", "<s>=1"])
    with pytest.raises(ValueError, match="'<s>' states no id"):
        special_tokens(None, ["<s>"])


def test_a_pattern_is_compiled_and_a_tokenizer_loaded(tmp_path):
    assert options.SPLIT.parse(r"regex:\w+,").pattern == r"\w+,"
    with pytest.raises(ValueError, match="not a valid regex"):
        options.SPLIT.parse("regex:(")
    wb.ByteTokenizer().save_pretrained(tmp_path)
    assert wb.Report("", {"base": str(tmp_path)}).given("base")["base"].vocab_size == 260


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        (options.HORIZON, "1.5", "horizon is '1.5', but must be a whole number"),
        (options.FPS, "", "fps is '', but must be a number"),
        (options.LINES, "maybe", "true or false"),
        (options.MAX_ERROR, "1,small", "max_error is 'small'"),
        (options.WEIGHTS, "hi", "written like 'hi=5, en=0.5'"),
        (options.BALANCE, "hi=much", "written like 'hi=5, en=0.5'"),
        (options.WEIGHTS, "hi=1,hi=2", "names the group 'hi' twice"),
        (options.BINARY, "6=0.5; 5-6=0.2", "names the dimension 6 twice"),
        (options.ROTATIONS, "3-6=quat_xyzw; 3-6=quat_wxyz", "names the dimension 3 twice"),
    ],
)
def test_bad_text_is_refused(option, text, message):
    with pytest.raises(ValueError, match=re.escape(message)) as refusal:
        option.parse(text)
    assert settings_in(refusal.value) == [Setting(option.name)]
