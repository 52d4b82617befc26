"""Robot actions: their readers, and the schemes tube, Set-BPE, flat BPE, FAST and FAST+."""
