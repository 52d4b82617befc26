from workbench.text.counts.counting import count_groups as count_groups  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.counts.counting import count_in_parts as count_in_parts  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.counts.counting import count_pieces as count_pieces  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.counts.counting import count_words as count_words  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.counts.counting import counts_for as counts_for  # MOVED  # noqa  # fmt: skip  # isort: skip
