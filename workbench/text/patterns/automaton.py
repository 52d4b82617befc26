from workbench.text.split.automaton import Automaton as Automaton  # MOVED  # noqa  # fmt: skip  # isort: skip
