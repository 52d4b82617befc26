from workbench.text.pipeline.added_tokens import AddedTokenMatcher as Cutter  # MOVED  # noqa  # fmt: skip  # isort: skip
