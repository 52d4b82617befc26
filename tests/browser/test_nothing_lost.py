"""No click loses work, and what the panel says is what happened."""

import re
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
from browser.lab import run_again
from playwright.sync_api import expect

import workbench as wb

pytestmark = pytest.mark.xdist_group("browser")

TEXT = wb.load_sample().preview(20_000)
ACTIONS = "wb.load_sample('actions')[:6]"


def steer(panel, verb, left, right):
    panel.tab("Train")
    panel.fill("Left", left)
    panel.fill("Right", right)
    panel.click(f"{verb} pair")


def test_steering_that_cannot_be_done_leaves_the_run(show):
    panel = show()
    panel.run(2000)
    panel.scrub(50)
    steer(panel, "Force", "q", "z")
    expect(panel.message).to_contain_text("does not occur")
    expect(panel.status).to_contain_text("Merge 50 of 1,744")
    steer(panel, "Ban", "␣", "t")
    expect(panel.message).to_contain_text("merged already, as merge")
    expect(panel.card("Next merge")).not_to_contain_text("Banned")
    expect(panel.status).to_contain_text("Merge 50 of 1,744")


def test_a_double_click_forces_once(show):
    panel = show()
    panel.root.get_by_role("button", name="Force", exact=True).nth(2).dblclick(delay=150)
    panel.fill("Left", "o")
    panel.fill("Right", "f")
    panel.root.get_by_role("button", name="Force pair").dblclick(delay=150)
    expect(panel.card("Next merge")).to_contain_text("→ of as merge 2")
    expect(panel.message).to_have_count(0)
    panel.root.get_by_role("button", name="Step").dblclick()
    expect(panel.status).to_contain_text("Merge 4 of 4")


def test_a_steered_run_resumes_under_another_share(show):
    panel = show("held_out=0.2")
    panel.click("Ban")
    panel.run(300)
    panel.save("fifth")
    panel = show()
    panel.start_from("A saved run", "fifth")
    expect(panel.message).to_contain_text("Resumed")
    expect(panel.subject).to_contain_text("the held-out 20%")
    expect(panel.card("Next merge")).to_contain_text("Banned")

    panel = show("wb.load_sample('languages')")
    panel.start_from("A saved run", "fifth")
    expect(panel.root.get_by_role("alert")).to_contain_text(re.compile("cannot go on.*start from “A model”", re.DOTALL))
    panel.start_from("A model", "fifth")
    expect(panel.message).to_contain_text("without the bans")


def test_uploads_and_kept_runs_make_code_that_stands_alone(show, lab, tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(60 * 10**6)
    (tmp_path / "large.txt").write_text(TEXT * 600)  # more than one message to Jupyter may hold
    panel = show()
    panel.tab("Set up")
    panel.click("Upload")
    panel.upload({"name": "first.txt", "mimeType": "text/plain", "buffer": b"the first file"})
    expect(panel.root).to_contain_text("Stored as")
    panel.upload(tmp_path / "huge.txt")
    expect(panel.root).to_contain_text("too large to upload: 60.0 MB")
    panel.click("Start")
    expect(panel.root.get_by_role("alert")).to_contain_text("too large")
    panel.upload(tmp_path / "large.txt")
    expect(panel.root).to_contain_text(f"Found 1 .txt file of {(tmp_path / 'large.txt').stat().st_size:,} bytes")
    panel.upload({"name": "small.txt", "mimeType": "text/plain", "buffer": TEXT.encode()})
    expect(panel.root).to_contain_text("small.txt")
    panel.click("Start")
    panel.started()
    expect(panel.loaded()).to_contain_text(TEXT[:20])

    panel.run(300)
    panel.click("Sample")
    panel.field("Sample").select_option(label="One model-written story in several scripts")
    panel.click("Start")
    panel.click("Keep it for Compare")
    expect(panel.status).to_contain_text("Merge 0 of 0")
    panel.tab("Compare")
    panel.click("Open")
    expect(panel.status).to_contain_text("300 tokens")
    panel.save("kept")
    code = panel.card("This session as code").locator("pre").text_content()
    subprocess.run([sys.executable, "-c", f"{code}\ntokenizer.save_pretrained('again')"], cwd=tmp_path, check=True)
    assert wb.load_tokenizer(tmp_path / "again").merges == wb.load_tokenizer(lab.folder / "kept").merges


def test_a_renamed_folder_stops_neither_saving_nor_loading(show, lab):
    (lab.folder / "books").mkdir()
    (lab.folder / "books" / "one.txt").write_text(TEXT)
    panel = show("wb.load_text('books')")
    panel.run(280)
    panel.drawn("Compression")
    shutil.move(lab.folder / "books", lab.folder / "moved")
    panel.run(300)
    panel.save("rescued")
    expect(panel.root.locator(".wb-error")).to_have_count(0)
    panel.choose_path("moved")
    expect(panel.root.locator(".wb-error")).to_contain_text("has been moved or deleted")
    panel.click("Start")
    expect(panel.message).to_contain_text("Started.")
    expect(panel.loaded()).to_contain_text(TEXT[:20])
    expect(panel.root.locator(".wb-error")).to_have_count(0)


def test_a_hub_that_hangs_can_be_given_up(show, require_module):
    require_module("huggingface_hub")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = f"import huggingface_hub.constants as hub\nhub.ENDPOINT = 'http://127.0.0.1:{silent.getsockname()[1]}'"
        panel = show(before=f"{hub}\nhub.HF_HUB_OFFLINE = False\nhub.HF_HUB_DOWNLOAD_TIMEOUT = 300")
        panel.tab("Compare")
        panel.fill("Another tokenizer's folder, file or hub name", "someone/something")
        panel.click("Add")
        expect(panel.status).to_contain_text("Waiting for someone/something")
        panel.click("Pause")
        expect(panel.message).to_have_text("Stopped.")
        panel.click("Step")
        expect(panel.status).to_contain_text("Merge 1 of 1")


def test_measuring_is_refused_or_can_be_undone(show, lab):
    episode = wb.load_sample("actions")[7]
    np.save(lab.folder / "narrow.npy", episode[:, :3])
    np.save(lab.folder / "other.npy", episode)
    panel = show(ACTIONS)
    panel.click("My own code, which has the previous action")
    expect(panel.message).to_contain_text("Started.")
    panel.click("Step")
    panel.measure_on("narrow.npy")
    expect(panel.message).to_contain_text("reads 7 dimensions, and the recording has 3")
    panel.measure_on("other.npy")
    expect(panel.subject).to_contain_text("Measured on other.npy")
    panel.tab("Coverage")
    expect(panel.card("Reconstruction")).to_contain_text("of the 1 in other.npy")
    panel.measure_on("")
    expect(panel.subject).to_contain_text("Measured on the held-out")
    expect(panel.status).to_contain_text("Merge 1 of 1")
    panel.tab("Coverage")
    panel.drawn("An episode, tiled")


def test_nothing_of_the_last_corpus_or_tokenizer_stays(show, lab):
    wb.count_pieces([TEXT]).save(lab.folder / "counts.npz")
    (lab.folder / "zeds.txt").write_text("z" * 99)
    wb.TextTrainer([TEXT.upper()]).train(400).tokenizer().save_pretrained(lab.folder / "upper")
    panel = show()
    panel.run(300)
    panel.tab("Merge tree")
    panel.field("Sort").select_option("Most used")
    panel.card("Vocabulary").get_by_role("cell", name="o", exact=True).click()
    expect(panel.card("Tree")).to_contain_text("Follow the latest")
    panel.measure_on("zeds.txt")
    panel.tab("Merge tree")
    expect(panel.card("Vocabulary").locator("tr[data-action]").first).to_have_attribute("data-action", str(ord("z")))

    panel.open("upper")
    panel.click("Discard it")
    panel.started("Try")
    panel.tab("Merge tree")
    expect(panel.card("Tree")).to_contain_text("id 399")
    panel.choose_path("counts.npz")
    expect(panel.card("Loaded")).to_contain_text("Documents")
    panel.card("2. Start from").get_by_role("button", name="Nothing").click()
    panel.click("Start")
    expect(panel.subject).to_contain_text("Trained on counts.npz")
    expect(panel.loaded()).to_contain_text("PieceCounts")
    expect(panel.card("Loaded").locator(".wb-figures")).to_have_count(0)


def test_a_bound_that_does_not_hold_is_told_with_a_remedy(show, lab):
    steps = np.tile(np.sin(np.arange(50) / 9)[:, None], (4, 1, 1))
    held_out = wb.load_actions(np.arange(4.0).reshape(4, 1, 1)).hold_out(0.1)[1]
    steps[int(held_out[0].item())] *= 30
    np.save(lab.folder / "wild.npy", steps)
    panel = show()
    panel.choose_path("wild.npy")
    panel.field("What is it for?").select_option("own")
    panel.fill("Error bound", 0.002)
    panel.click("Start")
    expect(panel.message).to_contain_text(re.compile("bound does not hold.*put 0 in “Held out \\(%\\)”", re.DOTALL))
    panel.tab("Set up")
    panel.fill("Held out (%)", 0)
    panel.click("Start")
    expect(panel.message).to_have_text("Started. Press Step for a merge, or Run.")


def test_phases_follow_the_size_and_are_marked(show):
    panel = show(ACTIONS)
    panel.click("My own code, which has the previous action")
    expect(panel.message).to_contain_text("Started.")
    panel.run(400)
    expect(panel.status).to_contain_text("temporal:")
    expect(panel.root.locator(".wb-mark")).to_have_text("temporal")


def test_training_that_is_interrupted_says_so_and_does_not_go_on_unseen(show):
    panel = show()
    panel.tab("Export")
    panel.fill("Folder", "playing")
    panel.click("Play")
    expect(panel.status).not_to_contain_text("Merge 0 of")
    panel.click("Save")
    expect(panel.message).to_contain_text(re.compile("Saved.*Training was paused", re.DOTALL))
    panel.click("Play")
    expect(panel.message).to_have_count(0)
    show(before="first = panel")
    panel = run_again(panel.page, "first")
    expect(panel.message).to_contain_text("paused when the panel left the page")
    expect(panel.root.get_by_role("button", name="Pause")).to_be_disabled()
