from workbench.plots.tokens import key_to_pictures as key_to_pictures  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.plots.tokens import links_html as links_html  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.plots.tokens import sequence_html as sequence_html  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.plots.tokens import token_html as token_html  # MOVED  # noqa  # fmt: skip  # isort: skip
