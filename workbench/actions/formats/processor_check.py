"""TEMPORARY."""

from workbench.actions.processor_folder import check_needs_no_start

check = check_needs_no_start
