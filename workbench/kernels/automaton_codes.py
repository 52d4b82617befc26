"""Numbers that mean something in the tables of a split pattern. They are here because its kernels compile them in."""

DEAD = 0  # the state from which no match follows
STOP = 0  # the chain that ends a scan
AFTER_MATCH, AFTER_GAP = range(2)  # these columns hold the first chain, by the symbol before

EDGE = 0  # the symbol of what comes before a text, and after it
FINAL_NEWLINE = 1  # the symbol of an LF that ends the text, since `$` also matches before that
STRAY_BYTES = 0x110000  # where the symbols of bytes that are no character start: after those of all code points
