"""The fitted parameters of clustering and EM."""
