"""Limits on inputs. Larger values are rejected as errors."""

MAX_HOURS = 24
MAX_SECONDS = MAX_HOURS * 3600
MAX_SPEAKERS = 64
MAX_LABELS = 1000
"""Speakers of one recording in an RTTM, which may come from a system that finds too many."""
MAX_ROLES = 32
MAX_TEXT_BYTES = 512 << 20
MAX_CHANNELS = 64
MIN_RATE = 4000
MAX_RATE = 768_000
