"""Speaker embeddings, one for each 80 ms."""
