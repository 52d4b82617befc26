"""The tube scheme's own parts: its alphabet, its tracks, its search, and how its merges are chosen.

A chunk is some *tracks*, written one after another. A track counts *levels* from zero, and must stay within
`HALF_WIDTH` levels of its target at each step. A *place* is one step of one track.
"""
