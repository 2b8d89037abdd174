"""From a file, or samples in memory, to one channel at 16 kHz."""
