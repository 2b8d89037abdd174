"""Ablations of the default system: one component removed, or one condition changed."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

from floorholder.audio.reading import read_blocks, read_mono
from floorholder.common.arrays import SAMPLE_RATE, STRIDE, log_softmax, split_into_blocks
from floorholder.common.scheduler import count_usable_cores
from floorholder.config.settings import Settings
from floorholder.constraints.recording_constraints import Constraints
from floorholder.counting.counter import compute_counter_inputs, count_speakers
from floorholder.datatypes.stage_outputs import Counts, Features
from floorholder.features.extraction import extract_features
from floorholder.hmm.decoding import find_speakers
from floorholder.models.loading import Models, make_decoder_parameters
from floorholder.pipeline import stages
from floorholder.turns import Turn

_NO_CONSTRAINTS = Constraints()


def decode_variants(
    audio: Path, num_speakers: int, settings: Settings, models: Models
) -> Iterator[tuple[str, list[Turn]]]:
    """The name and the turns of each variant. The default system comes first."""
    audio_features = extract_features(
        read_blocks(audio), models.features, settings.channels, count_usable_cores()
    )
    back_end = models.decoder.back_end

    def decode_variant(
        features: Features = audio_features,
        counts: Counts | None = None,
        constraints: Constraints = _NO_CONSTRAINTS,
        realign: bool = True,
        **overrides: float,
    ) -> list[Turn]:
        counts = counts or count_speakers(features, models.counter)
        variant_settings = replace(settings, **overrides)  # type: ignore[arg-type]
        speakers = find_speakers(
            features,
            counts,
            constraints,
            variant_settings,
            make_decoder_parameters(variant_settings, back_end),
        )
        if realign:
            speakers = stages.realign_speakers(speakers, models.roles, constraints)
        return stages.build_diarization(
            audio.stem, features.num_samples, speakers, constraints, settings, back_end
        ).turns

    yield "default", decode_variant()
    yield "no role prior (stage 4)", decode_variant(realign=False)
    yield (
        "no CRF (the segmenter's count)",
        decode_variant(counts=compute_segmenter_counts(audio_features)),
    )
    yield (
        "no cues (echo, our network's classes)",
        decode_variant(
            replace(audio_features, auxiliary_features=audio_features.auxiliary_features[:0])
        ),
    )
    yield (
        "no EM (local speakers linked by clusters)",
        decode_variant(network_weight=0, gmm_weight=0, em_rounds=1),
    )
    yield "EM without embeddings", decode_variant(network_weight=0)
    yield "EM without GMMs", decode_variant(gmm_weight=0)
    yield "EM without local speakers", decode_variant(track_weight=0)
    # Estimating the count needs the embeddings, so their ablation is compared at a given count.
    oracle_count = Constraints(num_speakers, num_speakers)
    yield "count given", decode_variant(constraints=oracle_count)
    cepstral = decode_variant(
        _replace_embeddings_with_cepstra(audio_features), constraints=oracle_count, network_weight=0
    )
    yield "count given, no embeddings", cepstral
    yield (
        "8 kHz mu-law",
        decode_variant(
            extract_features(
                read_blocks(_encode_mu_law(audio)),
                models.features,
                settings.channels,
                count_usable_cores(),
            )
        ),
    )


def compute_segmenter_counts(features: Features) -> Counts:
    """Stage 3 without the CRF."""
    inputs = compute_counter_inputs(features)
    return Counts(log_softmax(np.pad(inputs, ((0, 0), (0, 2)), constant_values=-20)))


def _replace_embeddings_with_cepstra(features: Features) -> Features:
    """Use standardised cepstra, averaged over each 80 ms, as the embeddings."""
    cepstra = features.cepstra.astype(np.float32)
    speech = cepstra[compute_segmenter_counts(features).log_posteriors[:, 0] < np.log(0.9)]
    cepstra = (cepstra - speech.mean(axis=0)) / speech.std(axis=0)
    steps = split_into_blocks(cepstra, STRIDE).mean(axis=1)
    return replace(features, embeddings=steps, auxiliary_embeddings=steps[:0])


def _encode_mu_law(audio: Path) -> io.BytesIO:
    encoded, samples = io.BytesIO(), resample_poly(read_mono(audio), 1, 2).clip(-1, 1)
    soundfile.write(encoded, samples, SAMPLE_RATE // 2, "ULAW", format="WAV")
    encoded.seek(0)
    return encoded
