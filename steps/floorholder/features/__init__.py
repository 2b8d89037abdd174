"""Stage 1: spectral features and network inference, chunk by chunk."""
