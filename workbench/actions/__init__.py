"""Robot actions: their readers, and the schemes tube, Set-BPE, flat BPE and FAST."""
