"""Each kind of report, made by the command line and opened with no network."""

import json

import pytest
from browser.lab import watched_page
from commands import workbench
from playwright.sync_api import expect

import workbench as wb

pytestmark = [pytest.mark.thorough, pytest.mark.xdist_group("browser")]
HOSTILE = "$x$<img src=x onerror=window.ran=1></script>"


def text_findings(folder):
    """The share is the one that was really held out."""
    corpus = wb.load_text(folder / "corpus.jsonl", group_by="kind")
    share = corpus.hold_out(0.1)[1].summary()["bytes"] / corpus.summary()["bytes"]
    assert f"{share:.1%}" != "10.0%"
    return [("ul", f"“{HOSTILE}”"), ("body", f"a held-out {share:.1%} of it")]


def action_findings(folder):
    """Tasks are compared on the episodes that were held out."""
    _, held_out = wb.load_actions(folder / "actions.csv", fps=20).hold_out(0.3)
    assert len(held_out.groups) > 1
    worst = wb.analysis.by_group(wb.load_tokenizer(folder / "out"), held_out).iloc[0]
    served = f"The group that takes most is “{worst['group']}”, at {worst['tokens_per_second']:,.2f}"
    return [("ul", "Tokens alone do not choose a scheme"), ("ul", served)]


def comparison_findings(folder):
    training, held_out = wb.load_text(folder / "corpus.jsonl").hold_out(0.1)
    trained = {split: wb.TextTrainer(training, split=split).train(500).tokenizer() for split in ("gpt2", None)}
    shortest = min(trained, key=lambda split: sum(map(len, trained[split].encode_batch(held_out))))
    return [("ul", f"Of 3 tokenizers, “split={shortest}”"), ("ul", f"“split={shortest}” was saved")]


@pytest.mark.parametrize(
    ("options", "n_figures", "findings"),
    [
        (["corpus.jsonl", "--group-by", "kind", "--split", "none"], 6, text_findings),
        (["actions.csv", "--scheme", "set_bpe", "--fps", "20", "--held-out", "0.3"], 5, action_findings),
        (["corpus.jsonl", "--sweep", "split=gpt2,none", "--compare", "bytes"], 2, comparison_findings),
    ],
    ids=["text", "actions", "compare"],
)
def test_a_report_draws_its_figures_offline(browser, tmp_path, options, n_figures, findings):
    lines = [line for line in wb.load_sample().preview(9000).splitlines() if line.strip()]
    records = [{"text": f"{line} {HOSTILE}", "kind": HOSTILE} for line in lines]
    records += [{"text": line, "kind": "prose"} for line in lines]
    (tmp_path / "corpus.jsonl").write_text("\n".join(map(json.dumps, records)))
    rows = [
        f"{number},task {number % 3},{','.join(map(str, row))}"
        for number, each in enumerate(wb.load_sample("actions")[:15])
        for row in each
    ]
    (tmp_path / "actions.csv").write_text("\n".join(["episode,task,x,y,z,roll,pitch,yaw,<b>grip</b>", *rows]))
    wb.ByteTokenizer().save_pretrained(tmp_path / "bytes")

    done = workbench("report", *options, "--vocab-size", "500", "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    out = tmp_path / "out"
    assert {path.name for path in out.glob("[!.]*")} == {
        "report.html",
        "report.ipynb",
        "metrics.json",
        "bpe.json",
        "workbench.json",
    }
    assert (
        wb.load_tokenizer(out).vocab_size
        == json.loads((out / "metrics.json").read_text())["metrics"]["vocab_size"]
        == 500
    )
    with watched_page(browser, (out / "report.html").as_uri(), offline=True) as page:
        page.goto((out / "report.html").as_uri())
        expect(
            page.locator(".js-plotly-plot").filter(
                has=page.locator(".main-svg .plot, .main-svg .overplot").locator("path, image")
            )
        ).to_have_count(n_figures)
        for place, finding in findings(tmp_path):
            expect(page.locator(place)).to_contain_text(finding)
        assert "import workbench" not in page.inner_text("body")
        assert page.locator("img").count() == 0 and page.evaluate("window.ran") is None
