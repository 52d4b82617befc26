"""The table of other libraries' formats for action tokenizers. `ActionTokenizer.export` calls each one's module."""

from workbench.core.records import Format

ACTIONCODEC2 = Format("actioncodec2", "workbench.actions.formats.actioncodec2")
PROCESSOR = Format("processor", "workbench.actions.formats.processor_folder")
