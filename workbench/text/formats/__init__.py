"""The table of other libraries' formats for text.

Each row's module has:

- `FILES`: patterns for the usual names of its files, the main one first. In a folder, a usual name wins.
- `looks_like(head)`: whether a file's first 64 KB, less any byte order mark, are those of its main file.
- `claims(path)`, if it has several files: whether this is another of them, given what lies beside it.
- `read(path, given)`: a `Definition`. The path is a file that it recognised, under any name.

Those in `BPE_FORMATS`, and `VOCAB_JSON`, also have:

- `check(definition)`: raises ValueError, with the reason, if the format would change an id.
- `write(definition, name)`: the files' contents and what they leave out, for a definition that passed the check.
- `notes_on_folder(definition, folder)`, if what lies in the folder already can change what the files mean.
"""

from workbench.core.records import Format

_HERE = "workbench.text.formats"

# The formats that say most come first, since a folder may hold several.
BPE_FORMATS = (
    Format("huggingface", f"{_HERE}.huggingface"),
    Format("sentencepiece", f"{_HERE}.sentencepiece"),
    Format("gpt2", f"{_HERE}.gpt2"),
    Format("tiktoken", f"{_HERE}.tiktoken"),
    Format("uni", f"{_HERE}.uni"),
    Format("uni-gpt2", f"{_HERE}.uni_gpt2"),
    Format("tsv", f"{_HERE}.tsv"),
)
VOCAB_JSON = Format("vocab-json", f"{_HERE}.vocab_json")
BARE_MERGES = Format("bare", f"{_HERE}.bare_merges")
TEKKEN = Format("tekken", f"{_HERE}.tekken")
FORMATS = (BPE_FORMATS[0], TEKKEN, *BPE_FORMATS[1:], BARE_MERGES, VOCAB_JSON)
TELLING_FORMATS = tuple(format for format in FORMATS if format is not VOCAB_JSON)
"""Those that a file's content tells. Any table of numbers would pass for the other."""
