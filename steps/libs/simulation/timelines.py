"""Who speaks in each frame of a simulated meeting. A timeline is a boolean array [T, P]."""

from collections.abc import Callable, Sequence

import numpy as np

from floorholder.common.arrays import FRAME_RATE, MAX_SIMULTANEOUS, Bools, Floats

# (speaker, requested frames) -> the frames that the turn will last.
TurnFitter = Callable[[int, int], int]

_MIN_TURN_FRAMES = 20
_MIN_PAUSE_FRAMES = 20  # between two turns of one speaker
_KEEP_FLOOR_PROBABILITY = 0.3  # that a speaker continues after a pause
_JOINT_BACKCHANNEL_PROBABILITY = 0.15  # that several listeners backchannel at once


def sample_talk_proportions(rng: np.random.Generator, num_speakers: int) -> Floats:
    """Log-normal proportions of speaking time [P] that sum to 1, in descending order."""
    weights = np.sort(rng.lognormal(0, rng.uniform(0.3, 1.0), num_speakers))[::-1]
    proportions: Floats = weights / weights.sum()
    return proportions


def assign_roles(names: Sequence[str], num_speakers: int) -> list[str]:
    """Speaker 0 alone gets `names[0]`; the others cycle through the remaining roles."""
    others = names[1:] or names
    return [names[0], *(others[index % len(others)] for index in range(num_speakers - 1))]


def sample_conversation(
    rng: np.random.Generator,
    proportions: Floats,
    num_frames: int,
    backchannel_scale: float = 1,
    fit: TurnFitter = lambda _, frames: frames,
) -> Bools:
    """Turns of log-normal length, with pauses, interruptions and backchannels: [T, P].

    Speaker p takes the floor with probability `proportions[p]`, for a median of
    U(1.8, 3.5) (P proportions[p])^0.25 s. Gaps are exponential with mean 0.7 s, and 30% are
    negative (overlap). Backchannels are Poisson, at `backchannel_scale` U(0.03, 0.2) per second.
    `fit` is called for each speaker's turns in order; `num_frames` may truncate the last.
    """
    num_speakers = len(proportions)
    activity = np.zeros((num_frames, num_speakers), dtype=bool)
    next_free_frames = np.zeros(num_speakers, dtype=int)

    def add_turn(speaker: int, start: int, frames: float) -> tuple[int, int]:
        first_free_slot = np.sort(next_free_frames)[-MAX_SIMULTANEOUS:][0]
        start = max(start, next_free_frames[speaker], first_free_slot)
        if start > num_frames - _MIN_TURN_FRAMES:
            return start, num_frames
        end = start + fit(speaker, max(min(round(frames), num_frames - start), _MIN_TURN_FRAMES))
        activity[start:end, speaker] = True
        next_free_frames[speaker] = end + _MIN_PAUSE_FRAMES
        return start, end

    median_turn_frames = rng.uniform(1.8, 3.5) * FRAME_RATE * (proportions * num_speakers) ** 0.25
    backchannels_per_frame = backchannel_scale * rng.uniform(0.03, 0.2) / FRAME_RATE
    # A speaker who has not had the floor by their deadline gets it next.
    deadlines = rng.uniform(0, 0.7 * num_frames, num_speakers)
    holder = int(rng.choice(num_speakers, p=proportions))
    start = int(rng.integers(min(FRAME_RATE, num_frames // 10) + 1))
    while start < num_frames:
        requested_frames = median_turn_frames[holder] * rng.lognormal(0, 0.85)
        start, end = add_turn(
            holder, start, min(requested_frames, num_frames * proportions[holder])
        )
        deadlines[holder] = np.inf
        listeners = np.delete(np.arange(num_speakers), holder)
        backchannel_count = rng.poisson(backchannels_per_frame * max(end - start, 0))
        for backchannel_frame in np.sort(
            start + (end - start) * rng.uniform(0.2, 1, backchannel_count)
        ):
            is_joint = rng.random() < backchannel_scale * _JOINT_BACKCHANNEL_PROBABILITY
            listener_count = rng.integers(2, MAX_SIMULTANEOUS) if is_joint else 1
            for listener in rng.permutation(listeners)[:listener_count]:
                onset = int(backchannel_frame + rng.uniform(0, 0.2) * FRAME_RATE)
                add_turn(listener, onset, rng.lognormal(np.log(0.5), 0.6) * FRAME_RATE)

        if deadlines.min() < end:
            holder = int(deadlines.argmin())
        elif num_speakers > 1 and rng.random() > _KEEP_FLOOR_PROBABILITY:
            holder = int(
                rng.choice(listeners, p=proportions[listeners] / proportions[listeners].sum())
            )
        gap = rng.exponential(0.7) * (-1 if rng.random() < 0.3 else 1)
        start = max(end + round(gap * FRAME_RATE), (start + end) // 2)
    return activity


def sample_without_overlap(rng: np.random.Generator, proportions: Floats, num_frames: int) -> Bools:
    """Turns without overlap, as in an interview: [T, P]. 15% last only 0.3 to 0.9 s."""
    activity = np.zeros((num_frames, len(proportions)), dtype=bool)
    median_turn_seconds, mean_gap_seconds = rng.uniform(2, 6), rng.uniform(0.1, 0.8)
    unused_speakers = rng.permutation(len(proportions)).tolist()
    start, holder = int(rng.integers(FRAME_RATE)), unused_speakers.pop()
    while start < num_frames - _MIN_TURN_FRAMES:
        seconds = (
            rng.uniform(0.3, 0.9)
            if rng.random() < 0.15
            else median_turn_seconds * rng.lognormal(0, 0.5)
        )
        end = start + round(seconds * FRAME_RATE)
        activity[start:end, holder] = True
        start = end + round(rng.gamma(2, mean_gap_seconds / 2) * FRAME_RATE)
        if unused_speakers and rng.random() < 0.5:
            holder = unused_speakers.pop()
        elif rng.random() > _KEEP_FLOOR_PROBABILITY:
            weights = proportions * (np.arange(len(proportions)) != holder) + 1e-9
            holder = int(rng.choice(len(proportions), p=weights / weights.sum()))
    return activity


def sample_balanced(rng: np.random.Generator, num_speakers: int, num_frames: int) -> Bools:
    """A timeline [T, P] in which each count, 0 to 4, has at least 10% of the frames.

    Each round visits the five counts in random order. No segment is twice as long as another,
    so a count has more than a ninth of the time. P is at least 4.
    """
    num_rounds = max(round(num_frames / (7.5 * FRAME_RATE)), 1)
    counts = np.concatenate([rng.permutation(MAX_SIMULTANEOUS + 1) for _ in range(num_rounds)])
    lengths = rng.uniform(1, 1.9, len(counts))
    edges = np.round(np.append(0, lengths.cumsum()) * num_frames / lengths.sum()).astype(int)
    activity = np.zeros((num_frames, num_speakers), dtype=bool)
    is_active = np.zeros(num_speakers, dtype=bool)
    for count, start, end in zip(counts, edges[:-1], edges[1:], strict=True):
        # Active speakers stay active, as far as `count` allows.
        chosen = np.argsort(rng.random(num_speakers) - is_active)[:count]
        is_active = np.isin(np.arange(num_speakers), chosen)
        activity[start:end] = is_active
    return activity


def cut_excerpt(rng: np.random.Generator, activity: Bools, num_frames: int) -> Bools:
    """A random excerpt of at most `num_frames`, limited to 4 simultaneous speakers."""
    start = int(rng.integers(max(len(activity) - num_frames, 0) + 1))
    excerpt = activity[start : start + num_frames]
    capped: Bools = excerpt & (excerpt.cumsum(axis=1) <= MAX_SIMULTANEOUS)
    return capped
