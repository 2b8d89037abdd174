"""Turn-taking features, which a role model weights to score a mapping from speakers to roles."""

import numpy as np

from floorholder.common.arrays import FRAME_RATE, Floats, Ints
from floorholder.roles.floor import FloorTurns

MEETING_FEATURES = ("constant", "talk_time", "turn_length", "opening")
"""Also valid for an excerpt. Version 1 of the model file has only these."""
CALL_FEATURES = ("greeting", "entry", "span", "longest_turn", "introductions")
"""Valid only for a recording that holds a conversation from its start."""
GROUP_FEATURES = ("present", "repeats")
"""Of all the holders of a role together. The others are of one speaker, and are summed."""
FEATURES = MEETING_FEATURES + CALL_FEATURES + GROUP_FEATURES

SMOOTHING_TURNS = 5
OPENING_FRAMES = 30 * FRAME_RATE
GREETING_FRAMES = 3 * FRAME_RATE
MAX_EXCERPT_FRAMES = 300 * FRAME_RATE


def compute_speaker_features(turns: FloorTurns, speaker_count: int) -> Floats:
    """Return MEETING_FEATURES and CALL_FEATURES of each speaker: [P, F]."""
    speakers, frames = turns
    total_frames = max(int(frames.sum()), 1)
    boundaries = np.r_[0, np.cumsum(frames)]

    def sum_by_speaker(values: Floats | Ints) -> Floats:
        return np.bincount(speakers, values, speaker_count).astype(float)

    def max_by_speaker(values: Floats | Ints) -> Floats:
        maxima = np.zeros(speaker_count)
        np.maximum.at(maxima, speakers, values)
        return maxima

    # Adding average turns to each speaker shrinks the features of a short recording to zero.
    talk_time = sum_by_speaker(frames * len(frames) / total_frames) + SMOOTHING_TURNS
    turn_count = np.bincount(speakers, minlength=speaker_count) + SMOOTHING_TURNS
    # A few minutes of a meeting are probably an excerpt, whose opening is uninformative.
    opening_weight = np.clip(total_frames / MAX_EXCERPT_FRAMES - 1, 0, 1)
    entry = 1 - max_by_speaker(1 - boundaries[:-1] / total_frames)
    precedes_new_speaker = np.zeros(len(speakers))
    first_indices = np.unique(speakers, return_index=True)[1]
    precedes_new_speaker[first_indices[first_indices > 0] - 1] = 1
    columns = {
        "constant": np.ones(speaker_count),
        "talk_time": np.log(talk_time / talk_time.mean()),
        "turn_length": np.log(talk_time / turn_count),
        "opening": opening_weight * sum_by_speaker(-np.diff(np.exp(-boundaries / OPENING_FRAMES))),
        "greeting": sum_by_speaker(-np.diff(np.exp(-boundaries / GREETING_FRAMES))),
        "entry": entry,
        "span": np.maximum(max_by_speaker(boundaries[1:] / total_frames) - entry, 0),
        "longest_turn": np.log1p(max_by_speaker(frames) / FRAME_RATE),
        "introductions": sum_by_speaker(precedes_new_speaker) / turn_count * SMOOTHING_TURNS,
    }
    return np.column_stack([columns[name] for name in MEETING_FEATURES + CALL_FEATURES])


def compute_role_features(
    turns: FloorTurns, speaker_features: Floats, mappings: Ints, role_count: int
) -> Floats:
    """Return FEATURES of each role under each of `mappings` [M, P]: [M, R, F].

    `present` is 1 if the role has a holder. `repeats` is the log of 1 plus the number of speaker
    changes between two of its holders.
    """
    holders = np.eye(role_count)[mappings].transpose(0, 2, 1)
    change_counts = np.zeros((len(speaker_features),) * 2)
    np.add.at(change_counts, (turns.speakers[:-1], turns.speakers[1:]), 1)
    repeats = np.log1p((holders @ change_counts * holders).sum(axis=-1))
    return np.dstack([holders @ speaker_features, holders.max(axis=-1), repeats])
