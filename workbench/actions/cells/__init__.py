"""Integer cells to ids and back, which is exact, and is the second stage of every action scheme.

`atoms.py` checks cells and numbers them, `vocabulary.py` merges them, `decoding.py` lays tokens out again, and
`masks.py` says which tokens may come next. `serializer.py` is the public face of all four.
"""
