"""TEMPORARY: use the plain string "processor", and `processor_folder.check_needs_no_start`."""

from workbench.core.records import Format

PROCESSOR = Format("processor", "workbench.actions.formats.processor_check")
