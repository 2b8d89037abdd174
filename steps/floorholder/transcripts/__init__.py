"""A recogniser's words, and who said each."""
