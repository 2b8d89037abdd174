"""Simulation of labelled meetings from single-speaker recordings."""
