from workbench.text.scores import pieces_with_missing_characters as pieces_with_missing_characters  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.scores import rules_from_scores as rules_from_scores  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.scores import shared_turns as shared_turns  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.scores import with_missing_characters as with_missing_characters  # MOVED  # noqa  # fmt: skip  # isort: skip
