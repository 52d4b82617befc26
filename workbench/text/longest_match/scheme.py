from workbench.text.longest_match.trainer import LongestMatchTask as LongestMatchCalls  # MOVED  # noqa  # fmt: skip  # isort: skip
