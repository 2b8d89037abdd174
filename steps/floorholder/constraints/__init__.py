"""User constraints on decoding: speaker counts, speech regions and corrections."""
