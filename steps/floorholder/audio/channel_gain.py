"""Each channel's gain in the mix. It is 1 unless one channel would mask another's speech."""

import numpy as np

from floorholder.common.arrays import Bools, Floats

LIVE_RANGE_DB = 6.0
"""A channel whose level varies less holds no speech."""
STEADY_RANGE_DB, STEADY_BELOW_DB = 2.0, 15.0
"""A channel as steady as the first, and within the second of a live one's peak, is muted."""
LEAD_DB = 12.0
"""A channel dominates a span if it rises this much further above its floor than any other."""
VOICE_HZ = (180, 2000)
"""The range of a voice's spectral centroid. Rumble is below it, and birds and hiss above."""
MAX_IMBALANCE_DB, CROSSTALK_DB = 10.0, 45.0
"""A channel whose dominant spans are between these dB below another's is raised to the first."""
MIN_SPANS, FLOOR_SPANS = 4, 480


class ChannelGainEstimator:
    """Tracks one recording, block by block."""

    def __init__(self, boosts_quiet_channels: bool) -> None:
        self._boosts_quiet_channels = boosts_quiet_channels
        self._recent_levels: list[Floats] = []
        self._is_steady: Bools = np.zeros(1, bool)
        self._dominant_counts: Floats = np.zeros(1)
        self._dominant_power: Floats = np.zeros(1)

    def estimate_gains(self, levels: Floats, frequencies: Floats) -> Floats:
        """From a block's dB in each quarter second, [S, C], and its mean frequencies, [C]: [C]."""
        if len(levels) >= MIN_SPANS:
            self._find_steady_channels(levels)
            self._accumulate_dominant_spans(
                levels, (VOICE_HZ[0] < frequencies) & (frequencies < VOICE_HZ[1])
            )
        is_active = self._dominant_counts >= MIN_SPANS
        dominant_db = 10 * np.log10(self._dominant_power / self._dominant_counts.clip(1) + 1e-20)
        deficit_db = dominant_db.max(where=is_active, initial=-np.inf) - dominant_db
        boost_db = (deficit_db - MAX_IMBALANCE_DB).clip(0) * (
            self._boosts_quiet_channels & is_active & (deficit_db < CROSSTALK_DB)
        )
        return np.broadcast_to(10 ** (boost_db / 20) * ~self._is_steady, levels.shape[1])

    def _find_steady_channels(self, levels: Floats) -> None:
        """Timecode or hum. Detection needs a live channel, and holds while the level is steady."""
        floor, peak = levels.min(axis=0), levels.max(axis=0)
        is_live = peak - floor > LIVE_RANGE_DB
        is_loud = is_live.any() & (
            floor > peak.max(where=is_live, initial=-np.inf) - STEADY_BELOW_DB
        )
        self._is_steady = (peak - floor < STEADY_RANGE_DB) & (self._is_steady | is_loud)

    def _accumulate_dominant_spans(self, levels: Floats, is_voice: Bools) -> None:
        recent = np.concatenate([*self._recent_levels, levels])[-FLOOR_SPANS:]
        self._recent_levels = [recent]
        rises = levels - np.percentile(recent, 5, axis=0)
        is_dominant = is_voice & (rises > np.sort(rises, axis=1)[:, -2:-1] + LEAD_DB)
        self._dominant_counts = self._dominant_counts + is_dominant.sum(axis=0)
        self._dominant_power = self._dominant_power + (is_dominant * 10 ** (levels / 10)).sum(
            axis=0
        )
