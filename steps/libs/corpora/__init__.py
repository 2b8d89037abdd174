"""Labelled recordings, wherever they come from."""
