"""Signal processing: spectra, cepstra and echo detection."""
