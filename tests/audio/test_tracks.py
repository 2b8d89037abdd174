import av
import numpy as np
import pytest
from av.stream import Disposition

from floorholder.audio.channels import ChannelMixer
from floorholder.audio.reading import read_blocks
from floorholder.common.errors import InputError

RATE = 16000
ANN, BO = np.random.default_rng(0).integers(-9000, 9000, (2, 12 * RATE)).astype(np.int16)
SILENCE = np.zeros_like(ANN)


def write_tracks(path, *tracks):
    """Each track is its samples, or those and its metadata. The first is the default."""
    tracks = [track if isinstance(track, tuple) else (track, {}) for track in tracks]
    with av.open(str(path), "w", "matroska") as container:
        streams = [container.add_stream("pcm_s16le", RATE, layout="mono") for _ in tracks]
        for stream, (_, metadata_fields) in zip(streams, tracks, strict=True):
            default = Disposition.default.value if stream is streams[0] else 0
            stream.disposition = metadata_fields.get("disposition", default)
            stream.metadata.update({k: v for k, v in metadata_fields.items() if k != "disposition"})
        for stream, (samples, _) in zip(streams, tracks, strict=True):
            for start in range(0, len(samples), 4000):
                frame = av.AudioFrame.from_ndarray(samples[None, start:][:, :4000], "s16", "mono")
                frame.sample_rate, frame.pts = RATE, start
                container.mux(stream.encode(frame))
    return path


def read_channels(path, track=None):
    return np.concatenate(list(read_blocks(path, track=track)), axis=1) * 32768


def read_downmix(path):
    return np.concatenate(list(map(ChannelMixer().mix_block, read_blocks(path)))) * 32768


def test_tracks_are_channels_and_a_short_one_ends_in_silence(tmp_path, caplog):
    path = write_tracks(tmp_path / "a", ANN[: 3 * RATE], BO)
    np.testing.assert_array_equal(
        read_channels(path), [np.r_[ANN[: 3 * RATE], SILENCE[3 * RATE :]], BO]
    )
    assert not caplog.records


def test_one_track_can_be_picked(tmp_path):
    path = write_tracks(tmp_path / "a", ANN, (BO, {"disposition": Disposition.comment.value}))
    np.testing.assert_array_equal(read_channels(path, 2), [BO])
    with pytest.raises(InputError, match="has no sound track 3; the last is 2"):
        read_channels(path, 3)


@pytest.mark.parametrize(
    "tracks",
    [
        (SILENCE, ANN),
        (ANN, ANN),
        (ANN, np.r_[SILENCE[:1024], ANN[:-1024]]),
        ((ANN, {"language": "eng"}), (BO, {"language": "deu"})),
        ((SILENCE, {"language": "eng"}), (ANN, {"language": "deu"})),
        (ANN, (BO, {"disposition": Disposition.comment.value})),
        ((BO, {"title": "Director's commentary"}), ANN),
    ],
    ids=["mute", "copy", "late copy", "dubbed", "mute in English", "commentary", "by its title"],
)
def test_other_tracks_do_not_change_the_downmix(tmp_path, tracks):
    np.testing.assert_array_equal(read_downmix(write_tracks(tmp_path / "a", *tracks)), ANN)


def test_a_default_track_with_no_decoder_is_left_out(tmp_path, caplog):
    path = write_tracks(tmp_path / "a", BO, ANN)
    path.write_bytes(path.read_bytes().replace(b"A_PCM/INT/LIT", b"A_NEW/INT/LIT", 1))
    np.testing.assert_array_equal(read_channels(path), [ANN])
    assert "sound track 1: is empty or cannot be decoded" in caplog.text
