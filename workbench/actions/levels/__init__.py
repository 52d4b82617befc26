"""The quantizer of Set-BPE and flat BPE, which rounds each dimension to levels within a guaranteed error."""
