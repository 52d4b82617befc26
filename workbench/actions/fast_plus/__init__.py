"""FAST+, the tokenizer that FAST's authors released, and any other that was fitted with their code.

It writes a chunk's rounded cosine coefficients as characters (`spelling`), and merges their bytes as GPT-2 does.
So a token may end within a coefficient, and a stream is valid only if it is well-formed UTF-8 (`grammar`).
"""
