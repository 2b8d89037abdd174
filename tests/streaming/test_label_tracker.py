from collections import Counter

from conversation import make_diarization
from floorholder.streaming.labels import LabelTracker
from floorholder.turns import Turn


def match_labels(tracker, *label_frames, names=None):
    tracker.match_clusters([Counter(frames) for frames in label_frames], names or {})
    return [tracker.get_label(cluster) for cluster in range(len(label_frames))]


def test_labels_survive_permutation_and_a_temporary_merge():
    tracker = LabelTracker(None)
    assert match_labels(tracker, {}, {}) == ["speaker1", "speaker2"]
    assert match_labels(tracker, {"speaker2": 90}, {"speaker1": 300}) == ["speaker2", "speaker1"]
    assert match_labels(tracker, {"speaker1": 300, "speaker2": 90}) == ["speaker1"]
    split = {"speaker1": 300}, {"speaker1": 200, "speaker2": 90}
    assert match_labels(tracker, *split) == ["speaker1", "speaker2"]


def test_an_unused_label_is_not_given_to_a_new_speaker():
    tracker = LabelTracker(None)
    match_labels(tracker, {}, {})
    clusters = {"speaker1": 900, "speaker2": 90}, {"speaker1": 200, "speaker2": 5}
    assert match_labels(tracker, *clusters)[1] == "speaker3"


def test_max_speakers_bounds_the_labels_of_the_whole_stream():
    tracker = LabelTracker(2)
    match_labels(tracker, {}, {})
    assert match_labels(tracker, {}, {"speaker1": 9, "speaker2": 1}) == ["speaker2", "speaker1"]


def test_a_name_replaces_an_automatic_label_for_good():
    tracker = LabelTracker(None)
    match_labels(tracker, {})
    assert match_labels(tracker, {"speaker1": 90}, names={0: "Ann"}) == ["Ann"]
    assert match_labels(tracker, {"speaker1": 90}, {}) == ["Ann", "speaker2"]
    assert match_labels(tracker, {"speaker1": 90}, {}, names={1: "Ann"}) == ["speaker3", "Ann"]


def test_offline_speakers_get_live_labels_or_unused_numbers():
    tracker = LabelTracker(None)
    match_labels(tracker, {}, {}, {})
    pieces = [Turn(0, 4, "speaker2"), Turn(4, 9, "speaker1"), Turn(9, 12, "speaker3")]
    turns = [(0, 4, "speaker1"), (4, 8, "speaker2"), (8, 9, "speaker3"), (9, 12, "Ann")]
    expected = ["speaker2", "speaker1", "speaker4", "Ann"]
    for _ in range(2):
        assert tracker.map_offline_speakers(make_diarization(turns), pieces) == expected
    assert match_labels(tracker, {}) == ["speaker5"]
