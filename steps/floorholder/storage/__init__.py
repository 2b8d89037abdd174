"""Output manifests, caches, and the search for sidecar files."""
