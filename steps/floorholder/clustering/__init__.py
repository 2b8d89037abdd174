"""Subsegments and their clustering, which initializes EM and sets the speaker count."""
