"""Stage 3: voice activity and overlap detection, as the number of speakers in each frame."""
