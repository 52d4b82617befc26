"""Robot actions: readers, quantizers, Set-BPE, flat BPE and FAST."""
