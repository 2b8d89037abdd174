"""Whisper, run by faster-whisper on one window of speech at a time."""

import os
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from floorholder.common.arrays import FRAME_SHIFT, SAMPLE_RATE, Floats
from floorholder.common.errors import InputError
from floorholder.common.scheduler import count_usable_cores
from floorholder.datatypes.words import Word, join_words
from floorholder.hub.whisper import compute_model_version, find_whisper, get_ctranslate2_directory
from floorholder.hub.whisper_validation import CheckedModel, validate_model
from floorholder.transcripts.languages import get_primary_subtag
from floorholder.transcripts.vocabulary import find_similar_terms, format_prompt

BEAM_SIZE = 3
"""As accurate as Whisper's usual 5 on simulated meetings. The saving pays for the diarization."""
MAX_COMPRESSION_RATIO = 2.4
"""Whisper's own rule: text that compresses more is a repetition loop."""
MIN_LOG_PROBABILITY, MAX_NO_SPEECH_PROBABILITY = -1.0, 0.6
"""Whisper's own thresholds for the mean token log-probability and the no-speech probability."""
MIN_REMAINING_SECONDS = 1.0
"""A shorter remainder after a window's last word is not decoded again."""
MAX_PROMPT_TOKENS = 223
"""Half of the decoder's context, less the prompt's start token."""
_WINDOW_FRAMES = 3000
_LOOP_PENALTIES = {"repetition_penalty": 1.2, "no_repeat_ngram_size": 5}
_MODEL_FILES = (
    "model.bin",
    "config.json",
    "vocabulary.json",
    "vocabulary.txt",
    "tokenizer.json",
    "preprocessor_config.json",
)

_loaded_models: dict[tuple[Path, str], Any] = {}
"""The most recently used model, by its directory and version."""
_loading_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A child has none of the model's worker threads, and would block on using or freeing it.
    os.register_at_fork(before=_loaded_models.clear)


class Whisper:
    """The constructor validates the model. The weights are loaded on first use."""

    def __init__(
        self,
        name: str,
        language: str | None = None,
        terms: Sequence[str] = (),
        require_cache: bool = False,
    ) -> None:
        if not find_spec("faster_whisper"):
            raise InputError(
                "--transcribe needs faster-whisper; install it with the extra 'transcribe': "
                "pip install '.[transcribe]' in floorholder's checkout"
            )
        self.terms, directory = tuple(terms), find_whisper(name)
        self.version = compute_model_version(directory)
        self.stored_versions = {self.version, compute_model_version(directory, follow_links=True)}
        """What a file of recognized words may call these weights."""
        try:
            self._checked = validate_model(get_ctranslate2_directory(directory, require_cache))
        except InputError:
            raise
        except (LookupError, OSError, TypeError, ValueError) as error:
            raise InputError(
                f"--transcribe {name}: {directory} is not a Whisper, or is damaged ({error})"
            ) from None
        self.languages = self._checked.languages
        if language and get_primary_subtag(language) not in self.languages:
            raise InputError(
                f"--language {language}: the model {name} has no such language; "
                f"this Whisper knows {' '.join(sorted(self.languages))}"
            )

    def compute_language_probabilities(self, samples: Floats, pad: bool) -> dict[str, float]:
        """For up to 30 s. Unless it is to `pad` to 30 s, the encoder's cost follows the length."""
        model = self.load_weights()
        features = model.feature_extractor(_normalize_level(samples))
        features = features[:, : min(len(samples) // FRAME_SHIFT, _WINDOW_FRAMES)]
        if pad:
            features = np.pad(features, ((0, 0), (0, _WINDOW_FRAMES - features.shape[1])))
        (probabilities,) = model.model.detect_language(model.encode(features))
        return {token[2:-2]: probability for token, probability in probabilities}

    def transcribe_phrases(
        self, samples: Floats, language: str, require_confidence: bool = False
    ) -> list[list[Word]]:
        """For up to 30 s. Decoding is deterministic.

        The terms are the prompt if they fit. Otherwise the window is decoded without a prompt, and
        again if the text resembles any terms, with those as the prompt.
        """
        samples, terms = _normalize_level(samples), self.terms
        if len(terms) > 1 and self._count_tokens(format_prompt(terms)) > MAX_PROMPT_TOKENS:
            phrases = self._decode_window(samples, language, require_confidence, ())
            terms = find_similar_terms(" ".join(map(join_words, phrases)), terms)
            if not terms:
                return phrases
        return self._decode_window(samples, language, require_confidence, terms)

    def _decode_window(
        self, samples: Floats, language: str, require_confidence: bool, terms: Sequence[str]
    ) -> list[list[Word]]:
        """A repetition loop is decoded again with penalties."""
        for penalties in ({}, _LOOP_PENALTIES):
            segments, _ = self.load_weights().transcribe(
                samples,
                language,
                beam_size=BEAM_SIZE,
                temperature=0,
                condition_on_previous_text=False,
                word_timestamps=True,
                hotwords=format_prompt(terms),
                **penalties,
            )
            phrases = []
            for segment in segments:
                if segment.compression_ratio > MAX_COMPRESSION_RATIO and not penalties:
                    break
                if not require_confidence or (
                    segment.avg_logprob > MIN_LOG_PROBABILITY
                    and segment.no_speech_prob < MAX_NO_SPEECH_PROBABILITY
                ):
                    words = [Word(w.word, float(w.start), float(w.end)) for w in segment.words]
                    phrases.append(words)
                if segment.end > len(samples) / SAMPLE_RATE - MIN_REMAINING_SECONDS:
                    return phrases
            else:
                break
        return phrases

    def _count_tokens(self, prompt: str) -> int:
        return len(self.load_weights().hf_tokenizer.encode(f" {prompt}", add_special_tokens=False))

    def load_weights(self) -> Any:
        """faster-whisper's model, which later calls in this process reuse."""
        key = self._checked.directory, self.version
        with _loading_lock:
            if (model := _loaded_models.get(key)) is None:
                _loaded_models.clear()
                model = _loaded_models[key] = _load_model(self._checked)
        return model


def _load_model(checked: CheckedModel) -> Any:
    from faster_whisper import WhisperModel

    files = None
    if checked.replacements:  # CTranslate2 reads either a directory or only in-memory files
        paths = [checked.directory / name for name in _MODEL_FILES]
        files = {path.name: path.read_bytes() for path in paths if path.is_file()}
        files |= checked.replacements
    # One thread for each window is faster, and makes the words independent of the core count.
    return WhisperModel(
        str(checked.directory),
        "cpu",
        compute_type="int8",
        cpu_threads=1,
        num_workers=count_usable_cores(),
        files=files,
    )


def _normalize_level(samples: Floats) -> Floats:
    """Whisper's features depend on the level, so scale the peak into the range 0.1 to 1."""
    peak = float(np.abs(samples).max())
    return samples * np.float32(np.clip(peak, 0.1, 1) / peak) if peak else samples
