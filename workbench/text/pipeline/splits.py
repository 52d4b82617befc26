from workbench.text.pipeline.pre_tokenizers import Digits as Digits  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.pre_tokenizers import PREFIX_SPACE as PREFIX_SPACE  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.pre_tokenizers import Spelled as Spelled  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.pre_tokenizers import Split as Split  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.pre_tokenizers import WhitespaceSplit as WhitespaceSplit  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.pre_tokenizers import FOREIGN_KINDS as FOREIGN_KINDS  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.pre_tokenizers import Metaspace as Metaspace  # MOVED  # noqa  # fmt: skip  # isort: skip
