"""Stage 4: each frame's active speakers, by EM on a factorial HMM."""
