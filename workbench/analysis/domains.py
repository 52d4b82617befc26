from workbench.analysis.inputs import Corpus as Corpus  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.inputs import domain_of as domain_of  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.inputs import has_documents as has_documents  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.inputs import has_episodes as has_episodes  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.inputs import is_actions as is_actions  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.inputs import is_shared as is_shared  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.inputs import is_text as is_text  # MOVED  # noqa  # fmt: skip  # isort: skip
