"""Measurements of the whole system, behind the figures in docs/. Needs the `recipe` extra."""
