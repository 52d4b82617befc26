from workbench.support.progress import Update, announce, progress, reporting_to


def test_a_listener_is_told_what_it_may_do():
    updates = []
    with reporting_to(updates.append):
        announce("Waiting")
        with progress("Reading", None, "B") as advance:
            advance(5)
        with progress("Joining", 4, " merges", is_merging=True) as advance:
            advance(1)
            advance(9)
    assert updates == [
        Update("Waiting", None, can_stop=False, is_merging=False),
        Update("Reading", None, can_stop=True, is_merging=False),
        Update("Joining", 0.25, can_stop=True, is_merging=True),
        Update("Joining", 1, can_stop=True, is_merging=True),
    ]
