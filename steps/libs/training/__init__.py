"""Training and fitting. Only the embedding network needs the `train` extra."""
