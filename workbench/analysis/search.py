from workbench.analysis.examples import search_tokens as matches  # MOVED  # noqa  # fmt: skip  # isort: skip
