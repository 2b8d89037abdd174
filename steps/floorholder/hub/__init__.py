"""Models that are not shipped: finding them on disk, or fetching them from Hugging Face."""
