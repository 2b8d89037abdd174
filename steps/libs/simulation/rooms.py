"""Room impulse responses for speakers around a table in a random meeting room.

Early reflections come from pyroomacoustics' image-source model. The late reverberation, which
would need a high order and most of the time, is Gaussian noise that decays by 60 dB in RT60.
"""

from typing import Literal

import numpy as np
import pyroomacoustics

from floorholder.common.arrays import SAMPLE_RATE, Floats

Microphone = Literal["near", "far", "personal"]

TAPS = 6400
_REFLECTION_ORDER = 4
_EARLY_TAPS = 400  # 25 ms, within which that order finds nearly every reflection
_LEAD_TAPS = 8  # kept before the direct path, whose fractional delay rings on both sides


def simulate_room_responses(
    rng: np.random.Generator, num_speakers: int, microphone: Microphone
) -> Floats:
    """The impulse response from each speaker to each channel, float32 [channels, speakers, TAPS].

    "far" is one microphone on the table. "near" is one close-talk channel, like a mix of
    headsets. "personal" is a channel per speaker, with crosstalk from the others.
    At its nearest channel, a speaker's response has unit energy and starts within 1 ms.
    """
    room_size = rng.uniform([4.0, 3.5, 2.5], [9.0, 7.0, 3.5])
    reverberation_time = rng.uniform(0.2, 0.6)
    sources = _draw_source_positions(rng, room_size, num_speakers)
    if microphone == "far":
        table_position = np.append(room_size[:2] / 2 + rng.uniform(-0.4, 0.4, 2), 0.8)
        responses = _compute_responses(
            rng, room_size, reverberation_time, sources, table_position[None]
        )
    else:
        headsets = sources - np.outer(rng.uniform(0.06, 0.25, num_speakers), [0, 0, 1])
        if microphone == "personal":
            responses = _compute_responses(rng, room_size, reverberation_time, sources, headsets)
        else:
            pairs = zip(sources[:, None], headsets[:, None], strict=True)
            headset_responses = [
                _compute_responses(rng, room_size, reverberation_time, *pair) for pair in pairs
            ]
            responses = np.concatenate(headset_responses, axis=1)
    max_norms = np.linalg.norm(responses, axis=2, keepdims=True).max(axis=0)
    normalized: Floats = (responses / max_norms).astype(np.float32)
    return normalized


def _draw_source_positions(
    rng: np.random.Generator, room_size: Floats, num_speakers: int
) -> Floats:
    """Mouth positions in metres on an ellipse round the room's centre, [speakers, 3]."""
    seat_indices = rng.permutation(num_speakers) + rng.uniform(-0.2, 0.2, num_speakers)
    angles = 2 * np.pi * (seat_indices / num_speakers + rng.random())
    radii = room_size[:2] * rng.uniform(0.2, 0.4)
    xy = room_size[:2] / 2 + radii * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.column_stack([xy, rng.uniform(1.1, 1.3, num_speakers)])


def _compute_responses(
    rng: np.random.Generator,
    room_size: Floats,
    reverberation_time: float,
    sources: Floats,
    microphones: Floats,
) -> Floats:
    """[microphones, sources, TAPS], less each source's delay to its nearest microphone."""
    absorption, _ = pyroomacoustics.inverse_sabine(reverberation_time, room_size)
    room = pyroomacoustics.ShoeBox(
        room_size,
        fs=SAMPLE_RATE,
        materials=pyroomacoustics.Material(absorption),
        max_order=_REFLECTION_ORDER,
    )
    for source in sources:
        room.add_source(source)
    room.add_microphone_array(microphones.T)
    room.compute_rir()

    # Images arrive at 4 pi c^3 t^2 / V a second, each with energy 1 / (c t)^2 before absorption.
    tap_energy = 4 * np.pi * room.c / room_size.prod() / SAMPLE_RATE
    decay = 10 ** (-3 * np.arange(TAPS) / (reverberation_time * SAMPLE_RATE))
    responses: Floats = rng.standard_normal((len(microphones), len(sources), TAPS))
    responses *= np.sqrt(tap_energy) * decay
    min_distances = np.linalg.norm(microphones[:, None] - sources, axis=2).min(axis=0)
    filter_delay = pyroomacoustics.constants.get("frac_delay_length") // 2
    starts = (min_distances / room.c * SAMPLE_RATE).astype(int) + filter_delay - _LEAD_TAPS
    for channel, speaker in np.ndindex(responses.shape[:2]):
        early = room.rir[channel][speaker][starts[speaker] :][:_EARLY_TAPS]
        responses[channel, speaker, : len(early)] = early
    return responses
