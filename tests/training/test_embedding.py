import numpy as np
import pytest
import torch

from dialogue import ANN, BOB, CY, read_solo_speech
from floorholder import shipped
from floorholder.common.arrays import normalize_l2
from floorholder.common.errors import InputError
from floorholder.common.onnx_session import open_session
from libs.simulation.acoustic_environment import AcousticEnvironment
from libs.training import embedding
from libs.training.examples import NON_SPEECH_CLASS, ExampleGenerator
from libs.training.muon import orthogonalize_matrix
from libs.training.network import FLOAT_VOICE, EmbeddingNetwork, export_network, load_onnx_weights
from libs.training.quantization import quantize_network

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def make_examples(size):
    voices = [read_solo_speech(voice, "test") / 0.05 for voice in (ANN, BOB, CY)]
    noise = np.random.default_rng(0).standard_normal(16000, np.float32)
    return ExampleGenerator(
        voices, AcousticEnvironment([np.ones((1, 1), np.float32)], [noise], []), size, 0
    )


def test_example_energy_matches_count_targets():
    power, activity, _, count_targets = make_examples(40)[0]
    assert {*count_targets.ravel()} == {0, 1, 2, NON_SPEECH_CLASS}
    assert (count_targets[activity.any(axis=1)] == activity.sum(axis=1)[activity.any(axis=1)]).all()
    levels = power.reshape(*count_targets.shape, -1).sum(axis=2)
    assert np.median(levels[count_targets == 0]) < np.median(levels[count_targets == 1]) / 10


def test_resumed_training_matches_uninterrupted_training(tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "STEPS_PER_CHECKPOINT", 2)
    *_, uninterrupted = embedding.Trainer(make_examples(2), tmp_path / "a.pt", FLOAT_VOICE).train(4)
    halfway = next(embedding.Trainer(make_examples(2), tmp_path / "b.pt", FLOAT_VOICE).train(4))
    *_, resumed = embedding.Trainer(make_examples(2), tmp_path / "b.pt", FLOAT_VOICE).train(4)
    torch.testing.assert_close(resumed.state_dict(), uninterrupted.state_dict())
    assert not torch.equal(halfway.vector[0].matrix, uninterrupted.vector[0].matrix)


def test_workers_do_not_change_the_trained_weights(tmp_path):
    examples = make_examples(2)
    examples.unpicklable = lambda: None  # the workers must inherit the voices, not copy them
    [serial] = embedding.Trainer(examples, tmp_path / "a.pt", FLOAT_VOICE).train(2)
    [parallel] = embedding.Trainer(examples, tmp_path / "b.pt", FLOAT_VOICE).train(2, workers=2)
    torch.testing.assert_close(parallel.state_dict(), serial.state_dict())


def test_the_shipped_network_loads_and_exports_unchanged(tmp_path):
    network, power = EmbeddingNetwork().eval(), make_examples(1)[0].power
    load_onnx_weights(network, FLOAT_VOICE)
    export_network(network, tmp_path / "again.onnx")
    first, second = (
        open_session(path.read_bytes()).run(None, {"mel_power": power})
        for path in (FLOAT_VOICE, tmp_path / "again.onnx")
    )
    for a, b in zip(first, second, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-3)
    with pytest.raises(InputError, match="not an ONNX file"):
        load_onnx_weights(network, shipped.SAMPLE_VOICES)
    with pytest.raises(InputError, match=r"not a float\.onnx"):
        load_onnx_weights(network, shipped.VOICE)


def test_int8_quantization_preserves_embeddings(tmp_path):
    quantize_network(FLOAT_VOICE, tmp_path / "small.onnx", [make_examples(16)[1].power])
    power = make_examples(1).render_example(np.random.default_rng(0), [0], np.ones((1, 40), bool))
    feed = {"mel_power": power[None]}
    full, *small = (
        normalize_l2(open_session(path.read_bytes()).run(None, feed)[0][0].sum(axis=0))
        for path in (FLOAT_VOICE, shipped.VOICE, tmp_path / "small.onnx")
    )
    assert min(small @ full) > 0.99
    assert (tmp_path / "small.onnx").stat().st_size < FLOAT_VOICE.stat().st_size / 3


def test_speaker_loss_is_low_only_for_correct_speakers():
    centers, steps = torch.eye(3), torch.arange(30)
    activity = torch.stack([steps < 20, steps >= 10])[None]
    vectors = activity.transpose(1, 2).float() @ centers[:2]
    correct_loss, incorrect_loss = (
        embedding.compute_speaker_loss(vectors, activity, torch.tensor([speakers]), centers, 0.2)
        for speakers in ([0, 1], [0, 2])
    )
    assert correct_loss < 1e-3 and incorrect_loss > 10


def test_orthogonalize_matrix_gives_singular_values_near_one():
    matrix = torch.randn(40, 10, generator=torch.manual_seed(0)) * torch.logspace(0, -1.5, 10)
    values = torch.linalg.svdvals(orthogonalize_matrix(matrix))
    assert values.min() > 0.6 and values.max() < 1.3


def test_equal_error_rate():
    separated = np.eye(4)[:, None].repeat(3, axis=1)
    assert embedding.compute_validation_eer(separated) == 0
    assert (
        40 < embedding.compute_validation_eer(np.random.default_rng(0).normal(size=(20, 8, 9))) < 60
    )
