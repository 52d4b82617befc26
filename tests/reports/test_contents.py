"""What a report from the command line says."""

import html
import json
import os
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from commands import workbench
from distributed import LocalCluster

import workbench as wb
from workbench.cli import main
from workbench.files.finding import bundled

pytestmark = pytest.mark.thorough


def report(folder, *arguments, **options):
    done = workbench("report", *arguments, "--out", "out", cwd=folder, **options)
    assert done.returncode == 0, done.stderr
    return done, json.loads((folder / "out" / "metrics.json").read_bytes())


def test_a_tiny_corpus_under_another_pythons_kernel(tmp_path):
    kernel = tmp_path / "jupyter" / "kernels" / "python3"
    kernel.mkdir(parents=True)
    foreign = {"argv": [str(tmp_path / "no-such-python")], "language": "python", "display_name": "Another"}
    (kernel / "kernel.json").write_text(json.dumps(foreign))
    (tmp_path / "a.txt").write_text("".join(f"line {number} of the text\n" for number in range(23)))
    environment = os.environ | {"JUPYTER_PATH": str(tmp_path / "jupyter")}
    done, record = report(tmp_path, "a.txt", "--vocab-size", 270, "--dropout", 1, env=environment)

    small, rough = record["cautions"]
    assert record["findings"][:2] == [small, rough] and "Too little data" in small
    assert done.stderr.splitlines()[1:] == [f"Warning: {small}", f"Warning: {rough}"]
    corpus = wb.load_text(tmp_path / "a.txt")
    n_bytes = corpus.hold_out(0.1)[1].summary()["bytes"]
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert page.count('<li class="wb-caution">') == 2
    assert f"a held-out {n_bytes / corpus.summary()['bytes']:.1%} of it" in page
    assert [row["n_tokens"] for row in record["tables"]["dropout"]] == [record["metrics"]["n_tokens"], n_bytes]


def test_a_sweep_of_balance_superwords_and_dropout(tmp_path):
    sweeps = ["--sweep", "balance=none,self", "--sweep", "superwords-from=none,500", "--sweep", "dropout=none,0.2"]
    _, record = report(tmp_path, bundled("data") / "languages", "--vocab-size", 600, *sweeps)
    ginis = {row["name"]: row["gini"] for row in record["tables"]["evenness"]}
    assert len(ginis) == 4
    assert ginis["balance=parallel, superwords_from=None"] < ginis["balance=None, superwords_from=None"]
    training, held_out = wb.load_text(bundled("data") / "languages").hold_out(0.1)
    balanced = wb.TextTrainer(training, balance=training).train(600).tokenizer()
    lengths = [sum(map(len, balanced.encode_batch(part))) for part in held_out.groups.values()]
    assert ginis["balance=parallel, superwords_from=None"] == pytest.approx(wb.analysis.gini(lengths))
    said = " ".join(record["findings"])
    assert "best" not in said and "was saved, by one rule alone" in said
    for row in record["tables"]["evenness"]:
        (sentence,) = [each for each in record["findings"][:8] if f"“{row['name']}”" in each and "dearest" in each]
        assert f"{row['dearest_over_cheapest']:.2f} times its cheapest" in sentence
    costs = record["tables"]["dropout"]
    assert [row["n_tokens"] for row in costs[::2]] == [row["n_tokens"] for row in record["tables"]["comparison"]]
    assert all(row["growth"] > 0 for row in costs[1::2])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--seed 1", "needs that"),
        ("--dropout 2", "not in the range"),
        ("--dropout 0.1 --scheme longest_match", "does not apply to longest_match"),
        ("--dropout 0.1 --sweep dropout=0.2", "in one place"),
    ],
)
def test_dropout_that_cannot_be_drawn_is_refused_at_once(tmp_path, flags, message):
    arguments = ["report", str(bundled("data") / "languages"), "--vocab-size", "300", "--out", str(tmp_path)]
    done = CliRunner().invoke(main, [*arguments, *flags.split()])
    assert done.exit_code and message in done.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("settings", [{}, {"temperature": 0.5}], ids=["whole", "by group"])
def test_a_report_that_counts_on_a_cluster_trains_the_same(tmp_path, settings):
    languages = bundled("data") / "languages"
    flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        report(tmp_path, languages, "--vocab-size", 300, "--scheduler", cluster.scheduler_address, *flags)
        assert cluster.scheduler.n_tasks
    training, _ = wb.load_text(languages).hold_out(0.1)
    assert wb.load_tokenizer(tmp_path / "out").merges == wb.TextTrainer(training, **settings).train(300).merges


def test_the_sample_of_code_is_large_enough_for_a_first_report(tmp_path):
    done, record = report(tmp_path, "--sample", "code", "--vocab-size", 4096)
    assert record["cautions"] == [] and "Warning" not in done.stderr
    assert record["metrics"]["n_tokens"] > 10 * 4096


def test_a_tube_on_one_log_that_turns_through_pi(tmp_path):
    turning = np.angle(np.exp(1j * (np.pi + 0.5 * np.sin(np.arange(400) / 9))))
    np.save(tmp_path / "log.npy", np.stack([turning, np.arange(400) // 50 % 2], axis=1))
    kinds = ["--angles", 0, "--binary", "1=0.5", "--no-needs-start", "--max-error", 0.02, "--horizon", 10]
    _, record = report(tmp_path, "log.npy", "--scheme", "tube", "--vocab-size", 200, *kinds)

    tokenizer = wb.load_tokenizer(tmp_path / "out")
    chunks = np.load(tmp_path / "log.npy").reshape(40, 10, 2)
    differences = (tokenizer.decode_batch(tokenizer.encode_batch(chunks)) - chunks)[..., 0]
    angle, switch = record["tables"]["errors"]
    assert (angle["kind"], switch["kind"], switch["worst_error"]) == ("angle", "binary", 0)
    assert angle["rms_error"] == pytest.approx(np.sqrt(np.mean(np.angle(np.exp(1j * differences)) ** 2)))
    assert any(each.startswith("Nothing was held out") for each in record["cautions"])
    page = html.unescape((tmp_path / "out" / "report.html").read_text("utf-8"))
    assert "the last 80 of the log's 400 steps" in page and "no scheme is given the action before" in page
    assert "<h2>Bin use" not in page


@pytest.mark.parametrize("scheme", ["set_bpe", "fast"])
def test_for_a_processor_every_figure_is_without_a_start(tmp_path, scheme):
    settings = ["--scheme", scheme, "--vocab-size", 900, "--horizon", 10, "--token-budget", 5]
    _, record = report(tmp_path, "--sample", "actions", "--format", "processor", *settings)

    processor = wb.ActionProcessor.from_pretrained(tmp_path / "out")
    episodes = wb.load_sample("actions")
    chunks = np.array([episode[at : at + 10] for episode in episodes for at in range(len(episode) - 9)])
    lengths = np.array(list(map(len, processor.tokenizer.encode_batch(chunks, on_overflow="clip"))))
    (costs,) = record["tables"]["chunks"]
    assert (costs["longest_tokens"], costs["n_over_budget"]) == (lengths.max(), (lengths > 5).sum())
    assert any("exceed the budget of 5" in each for each in record["cautions"])
    assert any("Its first step is known after" in each for each in record["findings"])
    assert "no scheme is given the action before" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_a_sweep_of_action_schemes_does_not_choose_by_tokens(tmp_path):
    settings = ["--sweep", "scheme=set_bpe,tube", "--vocab-size", 600, "--horizon", 10]
    _, record = report(tmp_path, "--sample", "actions", *settings)
    set_bpe, tube = record["tables"]["comparison"]
    assert tube["n_tokens"] < set_bpe["n_tokens"] and wb.load_tokenizer(tmp_path / "out").scheme == "set_bpe"
    assert any("Tokens alone do not choose" in each for each in record["findings"])
    assert record["tables"]["chunks"][0]["token_budget"] == 256


@pytest.mark.parametrize("more", [[], ["--sweep", "horizon=5,10"]], ids=["alone", "swept"])
def test_robots_are_reported_with_their_own_settings(tmp_path, more):
    arm = np.stack([episode[:60] for episode in wb.load_sample("actions")][:10])
    np.save(tmp_path / "arm.npy", arm)
    np.save(tmp_path / "wrist.npy", arm[:, :, :2] * 10)
    robots = ["--robots", "arm=arm.npy", "wrist=wrist.npy", "--robot-setting", "wrist.max-error=0.1"]
    flags = ["--scheme", "tube", "--fps", 20, "--resample", 10, "--max-error", 0.01, "--vocab-size", 200]
    _, record = report(tmp_path, *robots, *flags, *more)

    parts = {
        name: wb.load_actions(tmp_path / f"{name}.npy", fps=20).resampled(10).hold_out() for name in ("arm", "wrist")
    }
    training = {name: kept for name, (kept, _) in parts.items()}
    expected = wb.make_trainer(training, "tube", max_error={"arm": 0.01, "wrist": 0.1}).train(200).tokenizer()
    assert np.array_equal(wb.load_tokenizer(tmp_path / "out").vocabulary.rules, expected.vocabulary.rules)
    streams = [
        expected.for_robot(name).encode(chunk.actions, chunk.start)
        for name, (_, held_out) in parts.items()
        for chunk in held_out.chunks(10)
    ]
    assert record["metrics"]["n_tokens"] == sum(map(len, streams))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "either CORPUS or --sample"),
        ("a.txt --sample code", "either CORPUS or --sample"),
        ("--sample code --resample 5", "are for recordings"),
        ("--sample actions --robot-setting a.fps=1", "needs --robots"),
    ],
)
def test_data_that_is_named_wrongly_is_refused_at_once(tmp_path, flags, message):
    done = CliRunner().invoke(main, ["report", "--vocab-size", "300", "--out", str(tmp_path), *flags.split()])
    assert done.exit_code and message in done.output


def test_a_sample_must_suit_the_scheme_and_is_not_read():
    with pytest.raises(ValueError, match="the sample code holds text, but the scheme is for actions"):
        wb.Report("", {"scheme": "tube", "sample": "code"}).load()
    with pytest.raises(ValueError, match="prose"):
        wb.Report("", {"sample": "poems"}).load()
    with pytest.raises(ValueError, match="leave out fps"):
        wb.Report("", {"scheme": "tube", "fps": 5}).load()


def test_languages_among_code_are_ranked_alone_and_on_held_out_text(tmp_path):
    shutil.copytree(bundled("data") / "languages", tmp_path / "mix")
    shutil.copy(json.decoder.__file__, tmp_path / "mix")
    _, record = report(tmp_path, "mix", "--vocab-size", 600)
    tokenizer = wb.load_tokenizer(tmp_path / "out")
    held_out = wb.load_text(tmp_path / "mix").hold_out(0.1)[1]
    costs = {name: sum(map(len, tokenizer.encode_batch(part))) for name, part in held_out.groups.items()}
    assert {row["group"]: row["n_tokens"] for row in record["tables"]["groups"]} == costs
    del costs["decoder.py"]
    assert any(f"worst-served group is “{max(costs, key=costs.get)}”" in each for each in record["findings"])


@pytest.mark.parametrize("kind", ["text", "compare", "robots"])
def test_a_report_names_no_folder_above_its_files(kind, tmp_path):
    private = tmp_path / "undisclosed"
    shutil.copytree(bundled("data") / "languages", private / "stories")
    shutil.copy(bundled("data") / "pick_and_place.csv", private)
    for name in ("a/base", "b/base"):
        wb.TextTrainer(["low"]).train(257).tokenizer().save_pretrained(private / name)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.txt").write_text("a note")
    stories, base, recording = private / "stories", private / "a/base", private / "pick_and_place.csv"
    arguments = {
        "text": [stories / "*.txt", tmp_path / "notes", "--base", base, "--old-corpus", stories, "--temperature", 0.5],
        "compare": [stories, "--compare", base, "--compare", private / "b/base", "--sweep", f"balance=none,{stories}"],
        "robots": ["--robots", f"arm={recording}", f"twin={recording}", "--scheme", "tube", "--max-error", 0.02],
    }
    done = workbench("report", *arguments[kind], "--vocab-size", 400, "--out", private / "out")
    assert done.returncode == 0, done.stderr
    for path in (private / "out").iterdir():
        text = path.read_text("utf-8")
        assert private.name not in text and str(bundled("data").parent) not in text, path.name
    settings = json.loads((private / "out/metrics.json").read_bytes())["settings"]
    expected = {"text": "stories/*.txt", "compare": "stories", "robots": "arm=pick_and_place.csv"}
    assert (settings["corpus"][0], settings["out"]) == (expected[kind], "out")


@pytest.mark.parametrize("flags", [[], ["--sweep", "split=gpt2,none"]], ids=["text", "compare"])
def test_no_group_is_ranked_on_the_text_that_was_trained_on(tmp_path, flags):
    _, record = report(tmp_path, bundled("data") / "languages", "--vocab-size", 600, "--held-out", 0, *flags)
    assert not {"groups", "evenness"} & record["tables"].keys()
    assert not any(word in each for each in record["findings"] for word in ("worst-served", "dearest"))


def test_tasks_are_compared_on_held_out_episodes(tmp_path):
    _, record = report(tmp_path, "--sample", "actions", "--scheme", "set_bpe", "--vocab-size", 400, "--held-out", 0.3)
    tokenizer = wb.load_tokenizer(tmp_path / "out")
    costs = {}
    for task, episodes in wb.load_sample("actions").hold_out(0.3)[1].groups.items():
        chunks = episodes.chunks(tokenizer.quantizer.horizon)
        costs[task] = sum(len(tokenizer.encode(each.actions, each.start, on_overflow="clip")) for each in chunks)
    assert {row["group"]: row["n_tokens"] for row in record["tables"]["groups"]} == costs


def test_another_robots_tokenizer_is_named_and_not_ranked(tmp_path):
    slow = wb.load_actions([episode / 20 for episode in wb.load_sample("actions")])
    wb.make_trainer(slow, "bpe").train(400).tokenizer().save_pretrained(tmp_path / "slow")
    _, record = report(tmp_path, "--sample", "actions", "--scheme", "bpe", "--vocab-size", 400, "--compare", "slow")
    assert any(each.startswith("“slow” is not ranked") for each in record["findings"])
    assert [row["n_tokens"] is None for row in record["tables"]["comparison"]] == [False, True]


def test_a_sweep_of_which_none_is_ranked_is_still_reported(tmp_path):
    flags = ["--sample", "actions", "--scheme", "tube", "--vocab-size", 200, "--sweep", "max-error=5,9"]
    _, record = report(tmp_path, *flags)
    assert sum("is not ranked: it is too coarse" in each for each in record["findings"]) == 2


def test_fast_plus_is_the_baseline_and_its_clamping_is_told(tmp_path, fast_plus_folder, recordings):
    cr5 = recordings / "cr5-banana-v2"
    done, record = report(tmp_path, cr5, "--scheme", "bpe", "--vocab-size", 1024, "--compare", fast_plus_folder)
    assert "Warning: FAST+ clamps" in done.stderr and "48% of the range of “joint_4_vel”" in done.stderr
    tables = record["tables"]
    (point,) = [row for row in tables["rate_distortion"] if row["scheme"] == "fast_plus"]
    assert point["tokens_per_step"] == tables["comparison"][1]["tokens_per_step"] == pytest.approx(2.29, abs=0.01)
    assert [row["dimension"] for row in tables["fast_plus_errors"] if row["n_clipped"]] == ["joint_4_vel"]
