"""The systems that the prior is added to, and the priors that are compared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from floorholder.clustering import bottleneck
from floorholder.common.arrays import Bools, Floats, Ints
from floorholder.datatypes.stage_outputs import Speakers
from floorholder.hmm.baseline_realignment import (
    MIN_TURN_STEPS,
    compute_step_scores,
    select_speech_frames,
)
from floorholder.hmm.viterbi import decode_best_speakers
from floorholder.roles.assignment import realign_roles
from floorholder.roles.floor import extract_floor_turns
from floorholder.roles.mapping import map_roles
from floorholder.roles.model import RoleModel, compute_change_log_probabilities
from floorholder.scoring.der import Regions, map_speakers
from floorholder.turns import Turn, activity_to_turns, speakers_of, turns_to_activity
from libs.training.roles import Weights

ORDERS = ("unigram", "bigram", "trigram")

# GMM log-likelihoods are summed unscaled, so they need greater weights than stage 4's scores.
BASELINE_GRID: list[Weights] = list(
    product((0, 20, 40, 80, 160, 320), (-160, -80, -40, 0, 20, 40, 80, 160, 320, 640))
)


class Recording(NamedTuple):
    """One recording of the experiment, with its labels. `roles` may be empty."""

    dataset: str
    name: str
    reference: Sequence[Turn]
    uem: Regions | None
    roles: Mapping[str, str]
    source: str


@dataclass(frozen=True)
class Decoder:
    """One system on one recording, up to its realignment. Each output is an activity [T, P]."""

    first_pass: Bools
    without_prior: Bools
    realign: Callable[[RoleModel, Ints], Bools]


class Prior(NamedTuple):
    """A row of the table: an n-gram with known (case 1) or estimated (case 2) roles."""

    name: str
    case: int | None = None


NO_PRIOR = Prior("none")
CONTROL = Prior("no repeats")


def build_stage_4_decoder(speakers: Speakers) -> Decoder:
    """The factorial HMM, realigned on its acoustic scores alone, so the prior has full effect."""

    def realign_with_prior(model: RoleModel, mapping: Ints) -> Bools:
        roles = [model.roles[role] for role in mapping]
        return realign_roles(speakers, model, roles).activity > 0

    return Decoder(speakers.activity > 0, speakers.activity > 0, realign_with_prior)


def build_baseline_decoder(
    cepstra: Floats, speech: Bools, min_speakers: int | None, max_speakers: int | None
) -> Decoder:
    """Information Bottleneck clusters, realigned by an HMM/GMM with a minimum duration."""
    min_clusters = min_speakers or 1
    return _build_hmm_decoder(
        cepstra,
        speech,
        lambda frames: bottleneck.cluster_by_information_bottleneck(
            frames, speech, min_clusters, max_speakers
        ),
    )


def build_oracle_decoder(cepstra: Floats, speech: Bools, reference: Sequence[Turn]) -> Decoder:
    """The baseline with each segment in its main speaker's cluster, which reads the labels.

    The remaining error is what realignment, and so the prior, can correct.
    """

    def compute_oracle_clusters(_: Floats) -> Ints:
        activity = turns_to_activity(reference, speakers_of(reference), len(speech))[speech]
        lengths = bottleneck.compute_segment_lengths(speech)
        speakers = np.add.reduceat(activity, np.cumsum(lengths) - lengths, dtype=int).argmax(axis=1)
        return np.repeat(np.unique(speakers, return_inverse=True)[1], lengths)

    return _build_hmm_decoder(cepstra, speech, compute_oracle_clusters)


def _build_hmm_decoder(
    cepstra: Floats, speech: Bools, cluster: Callable[[Floats], Ints]
) -> Decoder:
    if not speech.any():
        silence = np.zeros((len(speech), 0), bool)
        return Decoder(silence, silence, lambda _model, _mapping: silence)
    frames = select_speech_frames(cepstra, speech)
    clusters = cluster(frames)
    scores, lengths = compute_step_scores(frames, speech, clusters)

    def path_to_activity(path: Ints) -> Bools:
        active = np.zeros((len(speech), scores.shape[1]), bool)
        active[speech, path] = True
        return active

    def realign_with_prior(model: RoleModel, mapping: Ints) -> Bools:
        prior = model.scale * compute_change_log_probabilities(model, mapping)
        path = decode_best_speakers(scores, mapping, prior, model.penalty, MIN_TURN_STEPS)
        return path_to_activity(np.repeat(path, lengths))

    best_path = decode_best_speakers(scores, min_steps=MIN_TURN_STEPS)
    return Decoder(
        path_to_activity(clusters),
        path_to_activity(np.repeat(best_path, lengths)),
        realign_with_prior,
    )


class System(NamedTuple):
    """How to decode a recording, and the weights to try."""

    title: str
    decoder: Callable[[Recording], Decoder]
    grid: Sequence[Weights]


def bind_prior(
    decoder: Decoder, prior: Prior, model: RoleModel, recording: Recording
) -> Callable[[Weights], Bools]:
    """The output under a prior, for any scale and penalty. Only case 1 looks at the labels."""
    num_speakers = decoder.first_pass.shape[1]
    if prior == NO_PRIOR or num_speakers < 2:
        return lambda _: decoder.without_prior
    if prior == CONTROL:
        model = replace(model, roles=("anyone",), ngram=[np.ones(1)], single=np.zeros(1, bool))
        mapping: Ints = np.zeros(num_speakers, np.int64)
    else:
        model = restrict_to_ngrams(model, ORDERS.index(prior.name) + 1)
        mapping, _ = map_roles(model, extract_floor_turns(decoder.first_pass), num_speakers)
        if prior.case == 1:
            mapping = _compute_oracle_mapping(decoder.first_pass, recording, model.roles, mapping)
    return lambda pair: decoder.realign(replace(model, scale=pair[0], penalty=pair[1]), mapping)


def restrict_to_ngrams(model: RoleModel, order: int) -> RoleModel:
    """The paper's model, which maps roles by equation 1 and nothing else."""
    zero_weights = np.zeros_like(model.talk_weights)
    return replace(model, ngram=model.ngram[:order], ngram_weight=1.0, talk_weights=zero_weights)


def _compute_oracle_mapping(
    activity: Bools, recording: Recording, roles: Sequence[str], fallback: Ints
) -> Ints:
    """Each cluster takes its reference speaker's role. Those left over take the unused roles."""
    pairs = map_speakers(recording.reference, activity_to_turns(activity), recording.uem)
    known = {
        int(column): roles.index(recording.roles[speaker]) for column, speaker in pairs.items()
    }
    unused = (role for role in range(len(roles)) if role not in known.values())
    return np.array(
        [known[n] if n in known else next(unused, fallback[n]) for n in range(len(fallback))]
    )
