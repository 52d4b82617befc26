from workbench.text.counts.piece_counts import fingerprint as fingerprint  # MOVED  # noqa  # fmt: skip  # isort: skip
