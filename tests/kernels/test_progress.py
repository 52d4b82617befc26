import tqdm.notebook

import workbench as wb
from workbench.support.progress import Update, announce, progress, reporting_to, tracked


def test_a_listener_is_told_what_it_may_do():
    updates = []
    with reporting_to(updates.append):
        announce("Waiting")
        with progress("Reading", None, "B") as advance:
            advance(5)
        with progress("Joining", 4, " merges") as advance:
            advance(1)
            advance(9)
    assert updates == [
        Update("Waiting", None, can_stop=False),
        Update("Reading", None, can_stop=True),
        Update("Joining", 0.25, can_stop=True),
        Update("Joining", 1, can_stop=True),
    ]


def test_no_bar_stays_in_a_notebook_when_its_work_ends_short_of_its_total(monkeypatch):
    bars = []

    def open_bar(**settings):
        bars.append(tqdm.notebook.tqdm(**settings | {"disable": False}, display=False))
        return bars[-1]

    monkeypatch.setattr("tqdm.auto.tqdm", open_bar)
    monkeypatch.setattr("workbench.support.progress._QUIET_SECONDS", -1)
    training, _ = wb.load_sample().hold_out(0.1)
    wb.count_pieces(training)
    for item in tracked(range(5), "Looking", " items"):
        if item == 2:
            break
    assert {bar.desc for bar in bars} >= {"Counting pieces", "Looking"}
    assert all(bar.container.comm is None for bar in bars)  # A widget that is closed has none.
