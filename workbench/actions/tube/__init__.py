"""The scheme tube: the fewest tokens whose reconstruction stays within the error bound.

A chunk is some *tracks*, written one after another. A track counts *levels* from zero, and must stay within
`HALF_WIDTH` levels of its target at each step. `alphabet.py` says how a stream spells them.

`quantizer.py` lays a chunk out as tracks, `shapes.py` and `search.py` find their tokens, and `grammar.py` reads those.
`encoder.py` joins them all. `trainer.py` starts a run, which `engine.py` takes in the rounds of `rounds.py`.
"""
