from workbench.text.split.pattern import PATTERNS as PATTERNS  # MOVED  # noqa  # fmt: skip  # isort: skip
