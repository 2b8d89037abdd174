"""Kaldi's data directories and archives."""
