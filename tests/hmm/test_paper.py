import numpy as np
import pytest

from floorholder.common.errors import InputError
from floorholder.config.settings import Settings
from floorholder.datatypes.stage_outputs import Counts, Features
from floorholder.hmm import paper
from floorholder.turns import activity_to_turns
from libs.papers import first
from libs.papers.frame_confusion import align_speakers

SCRIPT = [("a", 600), ("", 150), ("b", 500), ("ab", 100), ("a", 500), ("c", 700), ("b", 400)]
REFERENCE = np.concatenate(
    [[[name in active for name in "abc"]] * frames for active, frames in SCRIPT]
)


def make_meeting(reference=REFERENCE):
    """Each frame is drawn from the Gaussian of one active speaker, or from that of silence."""
    rng = np.random.default_rng(0)
    dominant = np.where(
        reference.any(axis=1), (reference * rng.random(reference.shape)).argmax(axis=1), -1
    )
    mfcc = rng.normal(rng.normal(0, 1, (4, 39))[dominant]).astype(np.float32)
    empty = np.zeros((0, 0), np.float32)
    counts = np.log(0.001 + 0.995 * np.eye(5, dtype=np.float32)[reference.sum(axis=1)])
    return Features(160 * len(reference), mfcc, mfcc[:, 1:30], *[empty] * 3), Counts(counts)


@pytest.mark.parametrize(
    ("variant", "in_silence", "in_overlap"),
    [("full", 0, 2), ("low", 0, 1), ("pre", 0, 1), ("pre-all", 1, 1)],
)
def test_variants_differ_only_in_silence_and_overlap(variant, in_silence, in_overlap):
    speakers = paper.find_speakers(*make_meeting(), 3, 3, Settings(variant=variant))
    hypothesis, sizes = align_speakers(REFERENCE, speakers.activity), REFERENCE.sum(axis=1)
    assert (hypothesis == REFERENCE)[sizes == 1].mean() > 0.99
    assert hypothesis[sizes == 0].sum(axis=1).mean() == pytest.approx(in_silence, abs=0.05)
    assert hypothesis[sizes == 2].sum(axis=1).mean() == pytest.approx(in_overlap, abs=0.05)
    assert 2 <= len(speakers.objective) <= paper.EM_ITERATIONS


@pytest.mark.parametrize("frames", [0, 300])
def test_silence_has_no_speakers(frames):
    speakers = paper.find_speakers(
        *make_meeting(np.zeros((frames, 3), bool)), None, None, Settings()
    )
    assert speakers.activity.shape == (frames, 0)


@pytest.mark.parametrize("variant", first.VARIANTS)
def test_clamp_overrides_emission_scores(variant):
    allowed = np.ones((*REFERENCE.shape, 2), bool)
    allowed[100:200, 2, 0] = allowed[100:200, :2, 1] = False
    initial, settings = REFERENCE.astype(np.float32), Settings(variant=variant)
    speakers = paper.refine_speakers(*make_meeting(), initial, settings, allowed)
    assert (speakers.activity[100:200] == [0, 0, 1]).all()
    assert (speakers.activity[300:500] == [1, 0, 0]).all()


def test_zero_voice_scale_is_rejected():
    with pytest.raises(InputError, match="--voice-scale"):
        paper.find_speakers(*make_meeting(), 3, 3, Settings(voice_scale=0))


def test_tables_count_the_scored_frames_and_quote_the_paper():
    features, counts = make_meeting()
    labels = activity_to_turns(REFERENCE, "abc"), [(1.0, 99.0)]
    tallies = first.tally_speakers(features, counts, *labels, Settings())

    table = first.build_table_2(first.tally_counts(counts, *labels))[0]
    assert table["frames"].tolist() == [150, 2600, 100, 0, 0]
    assert (table["1"][1], table["paper 1"][1]) == (100, "96")
    table = first.build_table_3(tallies)[0].set_index(["model", "true speaker"])
    assert table.loc["full", "frames"].tolist() == [150, 1000, 900, 700, 0]
    assert table.loc[("pre-all", 0), "0"] == 0
    assert table.loc[("pre", 0), "paper 0"] == ""
    errors = first.build_table_3_errors(tallies)[0].set_index("model")
    assert errors["DER"].idxmin() == "full"
    assert errors.loc["pre", "missed"] == pytest.approx(100 * 100 / 2800)
    overlap = first.build_table_4(tallies)[0].iloc[0]
    assert overlap["frames"] == 100
    assert min(overlap["detected"], overlap["right people"]) > 90


def test_published_rows_sum_to_100():
    for printed in first.PRINTED.values():
        rows = np.array([row.split() for row in printed.split("|")], float)
        assert rows.shape == (5, 5)
        np.testing.assert_allclose(rows.sum(axis=1), 99, atol=3)
