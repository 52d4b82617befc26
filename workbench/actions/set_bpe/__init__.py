"""Set-BPE: any two tokens of a time step may merge, and then tokens of different steps.

`trainer.py` starts a run, and `engine.py` finds its merges with the kernels of `board.py`. `vocabulary.py` applies
merges to cells, and `serializer.py` is its public face. The cells come from the quantizer in `levels`.
"""
