from workbench.text.split.automaton import scan as scan  # MOVED  # noqa  # fmt: skip  # isort: skip
