import numpy as np

from floorholder.clustering.vectors import pool_cepstra
from floorholder.hmm.neural import RecordingHmm
from libs.training import excerpts
from synthetic_features import make_conversation, make_evidence


def make_recording(speaker_count, seconds):
    activity = make_conversation(speaker_count, seconds)
    features, counts = make_evidence(activity)
    subsegments = RecordingHmm(features, counts).cut_subsegments()
    reference = activity[subsegments.frames.sum(axis=1) // 2].astype(np.float32)
    moments = pool_cepstra(features.cepstra, subsegments.frames)
    return excerpts.LabeledSubsegments(subsegments, reference), moments


def test_selecting_all_subsegments_gives_the_same_recording():
    recording, moments = make_recording(3, 60)
    actual = excerpts.select_subsegments(recording, moments, np.arange(len(moments))).subsegments
    expected = recording.subsegments
    np.testing.assert_array_equal(np.diff(actual.frames.ravel()), np.diff(expected.frames.ravel()))
    np.testing.assert_allclose(actual.vectors.normalized, expected.vectors.normalized, atol=1e-6)
    np.testing.assert_array_equal(actual.votes.seconds, expected.votes.seconds)


def test_splices_repeat_no_subsegment_and_share_no_window_between_turns():
    recording, moments = make_recording(8, 300)
    speakers = recording.reference_seconds.argmax(axis=1)
    splices = list(excerpts.sample_splices(np.random.default_rng(0), speakers))
    assert len(splices) == excerpts.SPLICE_COUNT
    for indices in splices:
        assert len(set(indices)) == len(indices) and len(set(speakers[indices])) >= 2
        frames, _, votes = excerpts.select_subsegments(recording, moments, indices).subsegments
        assert (np.diff(frames.ravel()) >= 0).all()
        in_one_window = np.diff(votes.window) == 0
        assert (np.diff(indices[votes.subsegment])[in_one_window] == 1).all()


def test_excerpts_are_consecutive_and_vary_in_length():
    selections = list(excerpts.sample_excerpts(np.random.default_rng(0), np.arange(2000) // 50))
    lengths = [len(indices) for indices in selections]
    assert max(lengths) > 5 * min(lengths)
    for indices in selections:
        assert (np.diff(indices) == 1).all() and 0 <= indices[0] < indices[-1] < 2000
