"""Which tokens may come next, in any action scheme, with constant work for each token of a stream.

A chunk has *places*, in rows of some width. A *cursor* is all that matters of a stream so far.
"""
