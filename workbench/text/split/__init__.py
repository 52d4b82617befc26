"""Split patterns: regular expressions that cut UTF-8 text into pieces. Start at `pattern.py`.

A pattern's text is parsed (`parser`, `regex_dialect`, `foreign_dialects`) into a syntax tree (`tree`, `charsets`).
The tree becomes a DFA (`dfa`), and that the tables (`compiler`) which kernels run (`automaton`). The few patterns
that no DFA can express run in the `regex` package (`backtracking`).
"""
