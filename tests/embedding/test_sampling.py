import numpy as np

from floorholder.common.arrays import normalize_l2
from floorholder.embedding.extractor import Excerpt
from floorholder.embedding.sampling import embed_sample, find_embedded_steps

# The speaker of each segment of 10 steps. A pause of 2 steps follows each.
SPEAKERS = np.array([0] * 9 + [1, 0, 0, 2, 0, 1, 0, 0])
SPANS = [(12 * n, 12 * n + 10) for n in range(len(SPEAKERS))]
STEPS = 12 * len(SPEAKERS)
NOISE = np.random.default_rng(0).normal(0, 0.1, (STEPS, 32))
AUXILIARY_EMBEDDINGS = (3 * np.eye(32)[SPEAKERS].repeat(12, axis=0) + NOISE).astype(np.float32)


def run_sampling(max_segments, spans=SPANS, single_speaker=None):
    sampled_indices = []

    def embed_segments(excerpt):
        vectors = np.zeros((STEPS, 3), np.float32)
        for first, end in excerpt.stretches():
            vectors[first:end, SPEAKERS[first // 12]] = 1
            sampled_indices.append(first // 12)
        return vectors

    excerpt = Excerpt(np.zeros(0), np.zeros((8 * STEPS, 256)), lambda: spans)
    single_speaker = np.ones(STEPS) if single_speaker is None else single_speaker
    return *embed_sample(
        embed_segments, excerpt, AUXILIARY_EMBEDDINGS, single_speaker, max_segments
    ), sampled_indices


def test_small_sample_covers_all_speakers_and_interpolates_rest():
    vectors, auxiliary_embeddings, sampled_indices = run_sampling(5)
    assert len(sampled_indices) == 5 and {*SPEAKERS[sampled_indices]} == {0, 1, 2}
    np.testing.assert_allclose(normalize_l2(vectors[::12]), np.eye(3)[SPEAKERS], atol=0.1)
    assert not vectors[10::12].any()
    np.testing.assert_allclose(np.linalg.norm(auxiliary_embeddings, axis=1).mean(), 1, atol=0.05)


def test_unsampled_speaker_gets_near_zero_vector():
    vectors, _, sampled_indices = run_sampling(1)
    norms = np.linalg.norm(vectors[::12], axis=1)
    assert SPEAKERS[sampled_indices] == [0]
    assert norms[SPEAKERS == 0].min() > 0.8
    assert norms[SPEAKERS != 0].max() < 0.1


def test_single_speaker_segment_is_sampled_first():
    single_speaker = np.where(np.arange(STEPS) // 12 == 4, 1, 0.1)
    assert run_sampling(1, single_speaker=single_speaker)[2] == [4]


def test_no_limit_samples_all_and_no_speech_samples_none():
    assert run_sampling(None)[2] == [*range(len(SPEAKERS))]
    vectors, auxiliary_embeddings, sampled_indices = run_sampling(3, spans=[])
    assert not (sampled_indices or vectors.any() or auxiliary_embeddings.any())


def test_find_embedded_steps_excludes_interpolated_steps():
    vectors, _, embedded = run_sampling(5)
    is_embedded = find_embedded_steps(vectors.astype(np.float16))
    assert np.flatnonzero(is_embedded[::12]).tolist() == sorted(embedded)
