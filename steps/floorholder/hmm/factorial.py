"""Inference in the first paper's factorial HMM: equation 5's emission, equation 8's transitions.

A state is the set of active speakers. Only four *slots* are tracked, so there are 16 states for any
number of speakers; bit k of a state is slot k. With more than four speakers, the slots are assigned
to the locally most probable ones, and the others are inactive.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from floorholder.common.arrays import MAX_SIMULTANEOUS, Bools, Floats, Ints, log_softmax
from floorholder.common.jit import jit_compile

SLOT_COUNT = MAX_SIMULTANEOUS
STATE_COUNT = 1 << SLOT_COUNT
SLOT_BLOCK_FRAMES = 10
"""Slots are reassigned only at multiples of this many frames."""
MIN_TRANSITION = 1e-6
"""The floor on transition probabilities, so that some path always has nonzero probability."""
MAX_CHAIN_FRAMES = 60_000
NO_BIAS = np.zeros(SLOT_COUNT + 1, np.float32)

_BITS = (np.arange(STATE_COUNT)[:, None] >> np.arange(SLOT_COUNT) & 1).astype(np.float32)
_HAS_COUNT = (_BITS.sum(axis=1)[:, None] == np.arange(SLOT_COUNT + 1)).astype(np.float32)
_BLOCK_FRAMES = 4000
_SCORE_RANGE = 200.0  # The product of three such ratios still fits a double.
_MIN_LOG_POSTERIOR = -1e4
_LOG_ZERO = np.float32(-1e9)


@dataclass(frozen=True)
class Posteriors:
    """The output of one forward-backward pass."""

    speakers: Floats
    """[T, P] probability that each speaker is active (equation 12)."""
    counts: Floats
    """[T, 5] probability that 0 to 4 speakers are active."""
    transitions: Floats
    """[P, 2, 2] expected counts, from and to inactive (0) or active (1): equation 13, summed."""
    log_likelihood: float


def forward_backward(
    scores: Floats,
    count_log_posteriors: Floats,
    stay: Floats,
    allowed: Bools | None = None,
    power: float = 1.0,
    count_bias: Floats = NO_BIAS,
) -> Posteriors:
    """Equations 10 to 13, for at least one frame and one speaker.

    scores: [T, P] log emission scores.
    count_log_posteriors: [T, 5] log p(n | A_t); counts above P are read as P.
    stay: [P, 2] self-loop probabilities when inactive and when active (A^0 and A^1).
    allowed: [T, P, 2] whether a speaker may be inactive, and may be active; one must hold.
    power: the acoustic scale, an exponent on the emission, as adjacent frames are correlated.
    count_bias: [5] added to each count's log emission: equation 9 with another prior on states.
    """
    speakers = np.empty(scores.shape, np.float32)
    counts = np.empty((len(scores), SLOT_COUNT + 1), np.float32)
    transitions, log_likelihood = np.zeros((len(stay), 2, 2)), 0.0
    for chain in _split_at_silence(count_log_posteriors[:, 0]):
        chain_allowed = None if allowed is None else allowed[chain]
        result = _run_chain(
            scores[chain], count_log_posteriors[chain], stay, chain_allowed, power, count_bias
        )
        speakers[chain], counts[chain] = result.speakers, result.counts
        transitions += result.transitions
        log_likelihood += result.log_likelihood
    return Posteriors(speakers, counts, transitions, log_likelihood)


def _split_at_silence(silence_log_posteriors: Floats) -> Iterator[slice]:
    """Slices of at most MAX_CHAIN_FRAMES, to bound memory. Cuts fall where silence is likeliest."""
    start = 0
    while len(silence_log_posteriors) - start > MAX_CHAIN_FRAMES:
        earliest = start + MAX_CHAIN_FRAMES * 3 // 4
        end = earliest + int(silence_log_posteriors[earliest : start + MAX_CHAIN_FRAMES].argmax())
        yield slice(start, end)
        start = end
    yield slice(start, len(silence_log_posteriors))


def _run_chain(
    scores: Floats,
    count_log_posteriors: Floats,
    stay: Floats,
    allowed: Bools | None,
    power: float,
    count_bias: Floats,
) -> Posteriors:
    num_frames, num_speakers = scores.shape
    slot_speakers = assign_slots(scores, count_log_posteriors, allowed)
    table = np.empty((num_frames, STATE_COUNT), dtype=np.float32)
    log_likelihood = -num_speakers * np.log(2)  # The first state is uniform.
    for start in range(0, num_frames, _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        log_emissions = power * _compute_log_emissions(
            scores[block],
            count_log_posteriors[block] + count_bias,
            slot_speakers[start // SLOT_BLOCK_FRAMES : block.stop // SLOT_BLOCK_FRAMES],
            None if allowed is None else allowed[block],
        )
        peak = log_emissions.max(axis=0)
        table[block] = np.exp(log_emissions - peak).T
        log_likelihood += peak.sum(dtype=np.float64)

    stay = np.clip(stay.astype(np.float64), MIN_TRANSITION, 1 - MIN_TRANSITION)
    width = max(num_speakers, SLOT_COUNT)
    matrices = np.zeros((width, 2, 2))
    matrices[num_speakers:, :, 0] = 1  # Unused slots hold dummy speakers, never active.
    matrices[:num_speakers, [0, 1], [0, 1]] = stay
    matrices[:num_speakers, [0, 1], [1, 0]] = 1 - stay
    scales = np.empty(num_frames)
    speakers = np.zeros((num_frames, width), dtype=np.float32)
    statistics = np.zeros((width, 3))
    _run_recursions(table, slot_speakers, matrices, scales, speakers, statistics)

    speakers = np.minimum(speakers, 1, out=speakers)[:, :num_speakers]
    tracked_steps, active_frames, active_loops = statistics[:num_speakers].T
    log_likelihood += np.log(scales).sum() + (num_frames - 1 - tracked_steps) @ np.log(stay[:, 0])
    offsets = active_frames - speakers[-1] - active_loops
    onsets = active_frames - speakers[0] - active_loops
    inactive_loops = num_frames - 1 - offsets - onsets - active_loops
    transitions = np.array([[inactive_loops, onsets], [offsets, active_loops]]).transpose(2, 0, 1)
    if allowed is not None:
        speakers[~allowed[:, :, 0]] = 1  # Also where forced speakers outnumber the slots.
    return Posteriors(
        speakers, table @ _HAS_COUNT, np.maximum(transitions, 0), float(log_likelihood)
    )


def decode_activity(posteriors: Posteriors) -> Bools:
    """The activity [T, P] with the minimum expected diarization error.

    The k-th most probable speaker is active if P(active) > P(count < k): the left side is the
    chance of avoiding an error, and the right side that of a false alarm.
    """
    activity = posteriors.speakers >= 1
    for start in range(0, len(activity), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        speakers = posteriors.speakers[block]
        ranking = np.argsort(-speakers, axis=1, kind="stable")[:, :SLOT_COUNT]
        count_cdf = posteriors.counts[block].cumsum(axis=1)[:, : ranking.shape[1]]
        frames = np.arange(len(speakers))[:, None]
        activity[block][frames, ranking] |= speakers[frames, ranking] > count_cdf
    return activity


def assign_slots(
    scores: Floats, count_log_posteriors: Floats, allowed: Bools | None = None
) -> Ints:
    """The speaker in each slot, [ceil(T / SLOT_BLOCK_FRAMES), 4]. Indices from P on are dummies.

    The priority is softmax(mean scores) * P(speech), smoothed over five blocks. It lies in [0, 1],
    so +4 ranks forced speakers first, and -2 ranks forbidden speakers last.
    """
    starts = np.arange(0, len(scores), SLOT_BLOCK_FRAMES)
    if scores.shape[1] <= SLOT_COUNT:
        return np.tile(np.arange(SLOT_COUNT), (len(starts), 1))
    speech = 1.001 - np.exp(np.maximum.reduceat(count_log_posteriors[:, :1], starts))
    weights = np.exp(log_softmax(_average_slot_blocks(scores))) * speech
    padded = np.pad(weights, ((2, 2), (0, 0)))
    priority = sum(
        w * padded[i : i + len(weights)] for i, w in enumerate([0.1, 0.2, 0.4, 0.2, 0.1])
    )
    if allowed is not None:
        allowed_mean = _average_slot_blocks(allowed.reshape(len(scores), -1).view(np.uint8))
        priority = priority + 4.0 * (allowed_mean[:, 0::2] < 1) - 2.0 * (allowed_mean[:, 1::2] == 0)
    slot_speakers = np.ascontiguousarray(
        np.argsort(-priority, axis=1, kind="stable")[:, :SLOT_COUNT]
    )
    _align_slots(slot_speakers)
    return slot_speakers


def _average_slot_blocks(values: Floats | Ints) -> Floats:
    full_length = len(values) // SLOT_BLOCK_FRAMES * SLOT_BLOCK_FRAMES
    blocks = values[:full_length].reshape(-1, SLOT_BLOCK_FRAMES, values.shape[1])
    means: Floats = (
        np.einsum("tfp->tp", blocks, dtype=np.result_type(values, np.float32)) / SLOT_BLOCK_FRAMES
    )
    return (
        means
        if full_length == len(values)
        else np.vstack([means, values[full_length:].mean(axis=0)])
    )


def _compute_log_emissions(
    scores: Floats, count_log_posteriors: Floats, slot_speakers: Ints, allowed: Bools | None
) -> Floats:
    """Equation 5, [16, T], normalized over the slots that may be active."""
    num_frames, num_speakers = scores.shape
    slot_speakers = slot_speakers.T.repeat(SLOT_BLOCK_FRAMES, axis=1)[:, :num_frames]
    flat_indices = (
        np.minimum(slot_speakers, num_speakers - 1) + np.arange(num_frames) * num_speakers
    )
    may_be_active = slot_speakers < num_speakers
    must_be_active = np.zeros_like(may_be_active)
    if allowed is not None:
        must_be_active = may_be_active & ~allowed.take(2 * flat_indices)
        may_be_active &= allowed.take(2 * flat_indices + 1)

    slot_scores = scores.take(flat_indices).astype(np.float64)
    slot_scores -= np.where(may_be_active, slot_scores, slot_scores.min(axis=0)).max(axis=0)
    slot_scores = np.clip(slot_scores, -_SCORE_RANGE, 0)
    # The sum over states with n speakers is the n-th elementary symmetric polynomial.
    sums = np.zeros((SLOT_COUNT + 1, num_frames))
    sums[0] = 1
    for slot, ratio in enumerate(np.exp(slot_scores) * may_be_active):
        sums[1 : slot + 2] += ratio * sums[: slot + 1]

    counts = np.maximum(count_log_posteriors.T, _MIN_LOG_POSTERIOR, order="C")
    if num_speakers < SLOT_COUNT:
        excess = counts[num_speakers:]
        peak = excess.max(axis=0)
        counts[num_speakers] = peak + np.log(np.exp(excess - peak).sum(axis=0))
    count_terms = counts - np.log(np.maximum(sums, 1e-300))
    active = np.where(may_be_active, slot_scores.astype(np.float32), _LOG_ZERO)
    terms = np.vstack([active, must_be_active * _LOG_ZERO, count_terms], dtype=np.float32)
    log_emissions: Floats = np.hstack([_BITS, 1 - _BITS, _HAS_COUNT]) @ terms
    return log_emissions


@jit_compile()
def _align_slots(slot_speakers: Ints) -> None:
    """Reorder each row so that a speaker who stays a candidate stays in the same slot."""
    for row in range(1, len(slot_speakers)):
        for slot in range(SLOT_COUNT):
            for other in range(SLOT_COUNT):
                if slot_speakers[row, other] == slot_speakers[row - 1, slot]:
                    slot_speakers[row, other] = slot_speakers[row, slot]
                    slot_speakers[row, slot] = slot_speakers[row - 1, slot]


@jit_compile(fastmath=True, error_model="numpy")
def _run_recursions(
    table: Floats,
    slot_speakers: Ints,
    matrices: Floats,
    scales: Floats,
    speakers: Floats,
    statistics: Floats,
) -> None:
    """Convert `table` [T, 16] in place from emissions to alphas, then to gammas (equation 10).

    Equation 8 lets a step be taken one slot at a time. Each such stage sums out the lowest bit of
    the state and puts the slot's new value in the highest, so four stages restore the order.
    The backward pass, gamma(t) = alpha(t) A [gamma(t + 1) / (alpha(t) A)], needs no emissions.

    Fills `scales` [T], `speakers` [T, P] and `statistics` [P, 3]: steps with a slot at either
    end, expected active frames, and expected active-to-active transitions.
    """
    num_frames, half = len(table), STATE_COUNT // 2
    alpha = np.ones((SLOT_COUNT + 1, STATE_COUNT))
    beta = np.ones((SLOT_COUNT + 1, STATE_COUNT))
    step = np.empty((SLOT_COUNT, 2, 2))
    for iteration in range(2 * num_frames):
        forward = iteration < num_frames
        t = iteration if forward else 2 * num_frames - 1 - iteration
        block_index, previous_block = t // SLOT_BLOCK_FRAMES, max(t - 1, 0) // SLOT_BLOCK_FRAMES
        if t > 0:
            for i in range(STATE_COUNT):
                alpha[0, i] = table[t - 1, i]
            for k in range(SLOT_COUNT):
                old, new = slot_speakers[previous_block, k], slot_speakers[block_index, k]
                for a in range(2):
                    for b in range(2):
                        reassigned = matrices[old, a, 0] * matrices[new, 0, b]
                        step[k, a, b] = matrices[new, a, b] if old == new else reassigned
                a00, a01, a10, a11 = step[k, 0, 0], step[k, 0, 1], step[k, 1, 0], step[k, 1, 1]
                for i in range(half):
                    inactive, active = alpha[k, 2 * i], alpha[k, 2 * i + 1]
                    alpha[k + 1, i] = inactive * a00 + active * a10
                    alpha[k + 1, i + half] = inactive * a01 + active * a11

        if forward:
            total = 0.0
            for i in range(STATE_COUNT):
                total += alpha[SLOT_COUNT, i] * table[t, i]
            scales[t] = total
            for i in range(STATE_COUNT):
                table[t, i] = alpha[SLOT_COUNT, i] * table[t, i] / total
            continue

        total = 0.0
        for i in range(STATE_COUNT):
            total += table[t, i]
        for k in range(SLOT_COUNT):
            mass = 0.0
            for i in range(STATE_COUNT):
                mass += table[t, i] * _BITS[i, k]
            speakers[t, slot_speakers[block_index, k]] = mass / total
            statistics[slot_speakers[block_index, k], 1] += mass / total
        if t == 0:
            break
        for i in range(STATE_COUNT):
            beta[SLOT_COUNT, i] = table[t, i] / (total * alpha[SLOT_COUNT, i] + 1e-300)
        for k in range(SLOT_COUNT - 1, -1, -1):
            a00, a01, a10, a11 = step[k, 0, 0], step[k, 0, 1], step[k, 1, 0], step[k, 1, 1]
            active_loops = 0.0
            for i in range(half):
                inactive, active = beta[k + 1, i], beta[k + 1, i + half]
                beta[k, 2 * i] = a00 * inactive + a01 * active
                beta[k, 2 * i + 1] = a10 * inactive + a11 * active
                active_loops += alpha[k, 2 * i + 1] * active
            old, new = slot_speakers[previous_block, k], slot_speakers[block_index, k]
            statistics[new, 0] += 1
            if old == new:
                statistics[new, 2] += a11 * active_loops
            else:
                statistics[old, 0] += 1
        for i in range(STATE_COUNT):
            table[t - 1, i] = alpha[0, i] * beta[0, i]
