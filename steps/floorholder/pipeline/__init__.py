"""The stages, and their orchestration over recordings."""
