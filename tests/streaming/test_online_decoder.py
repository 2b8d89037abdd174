"""The decoder on synthetic features, which can be long and have many speakers."""

from dataclasses import replace

import numpy as np

from floorholder.common.arrays import normalize_l2
from floorholder.config.settings import Settings
from floorholder.models.loading import load_models
from floorholder.scoring.der import score_recording
from floorholder.streaming import history
from floorholder.streaming.decoder import OnlineDecoder
from floorholder.streaming.front_end import Window
from floorholder.turns import activity_to_turns, speakers_of
from ideal_segmenter import make_ideal_rows
from synthetic_features import make_conversation, make_evidence


def generate_windows(activity):
    """Every 2 s, with a lookahead of 0.8 s."""
    voices = normalize_l2(np.random.default_rng(0).normal(size=(activity.shape[1], 64))) * 1.5
    features, counts = make_evidence(activity, np.zeros_like(activity), voices)
    for index, end in enumerate(range(200, len(activity), 200)):
        frames = slice(start := max(end - 1000, 0), end)
        window_features = replace(
            features,
            num_samples=(end - start) * 160,
            cepstra=features.cepstra[frames],
            segmenter=make_ideal_rows(activity[frames]),
            embeddings=features.embeddings[start // 8 : end // 8],
        )
        due = slice(max(end - 280, 0) - start, end - 80 - start)
        log_counts = counts.log_posteriors[frames]
        yield Window(start, due, window_features, log_counts, None, None, index % 3 == 0)


def test_twelve_speakers_keep_their_labels_in_a_bounded_history(segmenter_file, monkeypatch):
    monkeypatch.setattr(history, "MAX_RECORDS", 60)
    monkeypatch.setattr(history, "PROTECTED_RECORDS", 8)
    activity = make_conversation(12, 150)
    decoder, pieces = OnlineDecoder(Settings(), load_models(Settings())), []
    for window in generate_windows(activity):
        pieces += decoder.decode_window(window)
    assert speakers_of(pieces) == [f"speaker{number}" for number in range(1, 13)]
    errors = score_recording(activity_to_turns(activity), pieces, [(100, 145)])
    assert errors.to_percent(errors.confusion) < 1
    overall = score_recording(activity_to_turns(activity), pieces)
    assert overall.to_percent(overall.confusion) < 15
    assert len(decoder.tracker.history.records) <= 66
