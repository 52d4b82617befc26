from workbench.analysis.examples import Example as Example  # MOVED  # noqa  # fmt: skip  # isort: skip
