"""Telling a report's files by their content, for a copy or for one that the first release wrote."""

import re
from pathlib import Path

from workbench.core.artifact import is_artifact
from workbench.files.definitions import read_json
from workbench.files.ownership import first_bytes

_PAGE_START = re.compile(rb'<!doctype html>\n<html lang="en">.*\n<title>.*href="data:,">\n<style>[^<]*\.wb-')
_METRICS_START = b'{\n  "format_version": 1,\n  "findings": ['
_FIRST_KEYS = ["format_version", "findings", "metrics", "tables", "settings", "fingerprint", "versions"]
_METRICS_KEYS = (_FIRST_KEYS, [*_FIRST_KEYS, "cautions"])


def is_report_file(path: Path) -> bool:
    if path.name == "report.html":
        return bool(_PAGE_START.match(first_bytes(path)))
    if path.name == "metrics.json":
        return first_bytes(path).startswith(_METRICS_START) and list(read_json(path)) in _METRICS_KEYS
    if path.name == "report.ipynb":
        return _is_executed_by_us(path)
    return is_artifact(path)


def _is_executed_by_us(path: Path) -> bool:
    """Papermill notes where it read and wrote a notebook, and the times of each cell. We have it write aside."""
    notebook = read_json(path)
    run = notebook["metadata"]["papermill"]
    is_our_notebook = re.search(r"notebooks[/\\]reports[/\\](text|actions|compare|robots)\.ipynb\Z", run["input_path"])
    was_written_aside = re.search(r"[/\\]tmp\w{8}[/\\]report\.ipynb\Z", run["output_path"])
    has_only_our_cells = all("papermill" in cell["metadata"] for cell in notebook["cells"])
    return bool(is_our_notebook and was_written_aside and has_only_our_cells)
