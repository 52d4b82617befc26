from workbench.analysis.retokenization import Retokenization as Retokenization  # MOVED  # noqa  # fmt: skip  # isort: skip
