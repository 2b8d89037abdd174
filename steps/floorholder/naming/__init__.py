"""Speaker labels: automatic ones, speaker identification, and linking across recordings."""
