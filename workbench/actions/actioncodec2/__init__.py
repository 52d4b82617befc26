"""ActionCodec2's folders, and a quantizer that gives the same cells as its own."""
