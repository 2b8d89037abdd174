"""General utilities, independent of diarization."""
