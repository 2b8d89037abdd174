"""The second paper's experiments: what role n-grams do for two diarization systems."""
