"""`Report` and its parameters, with no kernel."""

import json

import numpy as np
import pytest

import workbench as wb


def given(**parameters):
    return wb.Report("Title", parameters).given(*parameters)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("corpus", "books", ["books"]),
        ("column", "text", "text"),
        ("column", ["x", "y"], ["x", "y"]),
        ("special_tokens", "007", ["007"]),
        ("split", "None", None),
        ("max_error", "0.5,1", [0.5, 1]),
        ("order", 1, 1),
        ("of_my_own", "1,2", "1,2"),
        ("sweep", "split=gpt2,none", {"split": ["gpt2", None]}),
        ("sweep", ["vocab-size=300,400", "word_level=false"], {"vocab_size": [300, 400], "word_level": [False]}),
        ("sweep", ["split=gpt2", "split=o200k"], {"split": ["gpt2", "o200k"]}),
        ("sweep", "dropout=none,0.1", {"dropout": [0, 0.1]}),
        ("sweep", "special_tokens=007", {"special_tokens": [["007"]]}),
        ("sweep", {"max_error": ["1,2", 3]}, {"max_error": [[1, 2], 3]}),
    ],
)
def test_a_parameter_becomes_a_keyword(name, value, expected):
    assert given(**{name: value}) == {name: expected}


def test_a_sweep_needs_a_name():
    with pytest.raises(ValueError, match="a sweep is written like"):
        given(sweep="gpt2,o200k")


@pytest.mark.parametrize("values", ["12", 12])
def test_a_sweep_needs_a_list_of_values(values):
    with pytest.raises(ValueError, match="max_error must be a list of values"):
        given(sweep={"max_error": values})


def test_each_stage_gets_its_own_options():
    report = wb.Report("Title", {"lines": True, "split": "ascii", "ties": None, "horizon": 4, "vocab_size": 9})
    assert report.given(stage="reading") == {"lines": True}
    assert report.given(stage="counting") == {"split": "ascii"}
    assert report.given(stage="quantizing") == {"horizon": 4}
    assert report.given(stage="training") == {"split": "ascii", "horizon": 4}
    with pytest.raises(ValueError, match="choose one of reading"):
        report.given(stage="eating")


def test_an_undeclared_option_is_saved_only_once_it_was_used(tmp_path):
    report = wb.Report("Title", {"scheme": "byte", "min_frequency": 2}, ["scheme"])
    with pytest.raises(ValueError, match="unknown parameter min_frequency"):
        report.save(tmp_path, wb.ByteTokenizer())
    assert not list(tmp_path.iterdir())

    assert report.given(stage="training") == {"min_frequency": 2}
    report.save(tmp_path, wb.ByteTokenizer())
    assert json.loads((tmp_path / "metrics.json").read_text())["settings"] == {"scheme": "byte", "min_frequency": 2}


@pytest.mark.parametrize("scheme", ["bpe", "a colour scheme", ["a", "list"]])
def test_an_undeclared_option_must_suit_the_scheme(scheme):
    with pytest.raises(ValueError, match="unknown parameter split"):
        wb.Report("Title", {"scheme": scheme, "split": "gpt2"}, ["scheme"])


def test_a_notebook_declares_only_the_parameters_that_are_its_own():
    namespace = {"corpus": None, "vocab_size": 300, "scheme": "byte", "ties": None, "n_rows": 5}
    assert wb.Report("Title", namespace, ["n_rows"]).given("n_rows", "ties", "normalizer") == {"n_rows": 5}
    with pytest.raises(ValueError, match="unknown parameter n_rows"):
        wb.Report("Title", namespace, [])
    with pytest.raises(ValueError, match="'n_row'"):
        wb.Report("Title", namespace, ["n_rows"]).given("n_row")


def test_resampling_lets_a_binary_dimension_be_as_noisy_as_its_bound(tmp_path):
    noisy = np.arange(200) // 20 % 2 + np.random.default_rng(0).uniform(-0.2, 0.2, 200)
    np.save(tmp_path / "log.npy", noisy[:, None])
    parameters = {"corpus": str(tmp_path / "log.npy"), "fps": 20, "resample": 10, "binary": "0=0.5", "max_error": 0.3}
    (loaded,) = wb.Report("Title", {"scheme": "tube", **parameters}).load()
    (expected,) = wb.load_actions(tmp_path / "log.npy", fps=20).resampled(10, binary={0: 0.5}, max_error=0.3)
    assert np.array_equal(loaded, expected)


def test_a_cell_can_be_run_again_after_later_ones(tmp_path):
    namespace = {"scheme": "byte", "report": wb.Report("Title"), "caption": "of a later cell"}
    wb.Report("Title", namespace, ["scheme"]).save(tmp_path, wb.ByteTokenizer())
    assert json.loads((tmp_path / "metrics.json").read_text())["settings"] == {"scheme": "byte"}


def test_texts_are_escaped_and_not_taken_for_the_template(tmp_path):
    page = wb.Report("<i>$plotly").save(tmp_path, wb.ByteTokenizer(), findings=["${title} & more"])
    text = page.read_text("utf-8")
    assert "<h1>&lt;i&gt;$plotly</h1>" in text
    assert "<li>${title} &amp; more</li>" in text


def test_a_failed_check_is_the_first_caution(tmp_path):
    tokenizer = wb.ByteTokenizer().with_config(chat_template="{% if %}")
    report = wb.Report("Title")
    report.check(tokenizer)
    report.save(tmp_path, tokenizer, findings=["Another."])
    record = json.loads((tmp_path / "metrics.json").read_bytes())
    assert "Failures: chat template." in record["cautions"][0] and record["findings"][1:] == ["Another."]


def test_parameters_may_be_paths_tuples_and_numpy_numbers(tmp_path):
    (tmp_path / "a.txt").write_text("my own text")
    parameters = {"scheme": "byte", "corpus": tmp_path, "special_tokens": ("<s>",), "min_frequency": np.int64(3)}
    report = wb.Report("Title", parameters, [])
    assert list(report.load()) == ["my own text"]
    assert report.given(stage="training") == {"special_tokens": ["<s>"], "min_frequency": 3}
    page = report.save(tmp_path / "out", wb.ByteTokenizer(), metrics={"n_tokens": np.int64(3)})
    assert json.loads(page.with_name("metrics.json").read_text())["metrics"] == {"n_tokens": 3}
    with pytest.raises(ValueError, match="corpus must be text, a path"):
        wb.Report("Title", {"corpus": wb.TextCorpus(["text"])}, [])
