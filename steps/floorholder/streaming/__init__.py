"""Online diarization: bounded latency, memory and time per second of audio."""
