"""Every option, with its default, its help and the first stage that it affects.

The recipe, the command line, conf files and the Python call all take these.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

ChannelMode = Literal["auto", "mix", "speakers"]
Format = Literal[
    "rttm", "json", "csv", "txt", "docx", "srt", "vtt", "textgrid", "eaf", "html", "wav"
]


def define_option(
    default: Any, stage: int, text: str, metavar: str = "", *, expert: bool = False
) -> Any:
    """An option. `expert` ones tune the model, and `floorholder diarize --help` omits them."""
    metadata = {"stage": stage, "help": text, "metavar": metavar, "expert": expert}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """See `floorholder.config.parsing` for how they are read and checked."""

    system: Literal["neural", "paper"] = define_option(
        "neural", 1, "evidence: both networks, or MFCCs alone as in the papers", expert=True
    )
    models: Path | None = define_option(
        None, 3, "directory of your own counter, back end and role n-grams", "DIR"
    )
    segmenter: Path | None = define_option(
        None, 1, "local copy of the segmenter's ONNX file", "FILE"
    )
    voice_model: str | None = define_option(
        None,
        1,
        "speaker embedding (default: large, or small if that cannot be downloaded)",
        "small|large|FILE|REPOSITORY",
    )
    audio_track: int | None = define_option(None, 1, "read only this audio track, counted from 1")
    channels: ChannelMode = define_option(
        "auto", 1, "whether each channel is one person's microphone"
    )

    count_shares: tuple[float, ...] | None = define_option(
        None, 2, "resample the counter's training data to these shares of 0 to 4", expert=True
    )
    counter_iterations: int = define_option(
        100, 2, "maximum L-BFGS iterations for the counter", expert=True
    )
    counter_hours: float = define_option(
        3.0, 2, "maximum hours that the counter trains on", expert=True
    )

    variant: Literal["full", "low", "pre", "pre-all"] = define_option(
        "full", 4, "the papers' system: which model of the first paper's Table 3", expert=True
    )
    voice_scale: float = define_option(
        0.1, 4, "the papers' system: weight of the voice scores; the paper's is 1", expert=True
    )
    network_weight: float | None = define_option(
        None, 4, "weight of the embeddings' scores, if not the back end's", expert=True
    )
    gmm_weight: float | None = define_option(None, 4, "the same for the adapted GMMs", expert=True)
    track_weight: float | None = define_option(
        None, 4, "the same for the local speakers", expert=True
    )
    em_rounds: int = define_option(2, 4, "the default system: maximum rounds of EM", expert=True)
    num_speakers: int | None = define_option(None, 4, "exact number of speakers")
    min_speakers: int | None = define_option(None, 4, "minimum number of speakers")
    max_speakers: int | None = define_option(None, 4, "maximum number of speakers")
    merge_bias: float = define_option(
        0.0, 4, "added to the log odds of merging two clusters; above 0 finds fewer speakers", "X"
    )
    reco2num_spk: Path | None = define_option(
        None, 4, "file of '<recording> <speakers>' lines", "FILE"
    )
    speech: Path | None = define_option(None, 4, "RTTM whose turns are the only speech", "RTTM")

    roles: str | None = define_option(
        None, 5, "name roles, by a shipped model or yours", "ami|earnings21|harper-valley|DIR"
    )
    voices: Path | None = define_option(
        None, 5, "directory of enrolled voices, whose names are used", "DIR"
    )
    name_threshold: float | None = define_option(
        None, 5, "minimum score, about a cosine, for an enrolled name or a link", "X"
    )
    link: bool = define_option(False, 5, "give one person one label in all recordings")
    corrections: Path | None = define_option(
        None, 5, "the report's corrections, or an RTTM, TextGrid or EAF of turns", "FILE|DIR"
    )
    min_pause: float | None = define_option(
        None, 5, "bridge a speaker's pauses up to this length, if not the fitted one", "SECONDS"
    )

    paper_tables: bool = define_option(
        False, 6, "the recipe redraws the papers' tables", expert=True
    )

    transcript: Path | None = define_option(None, 7, "transcript to put speakers on", "FILE|DIR")
    transcribe: str | None = define_option(
        None, 7, "run speech recognition with this Whisper, such as small", "SIZE|REPOSITORY|DIR"
    )
    language: str | None = define_option(None, 7, "the language spoken, if it is known", "CODE")
    vocabulary: Path | None = define_option(
        None, 7, "names and terms that --transcribe should expect, one on each line", "FILE"
    )
    anonymize: Path | None = define_option(
        None, 7, "table of names and phrases to replace: original, replacement", "TABLE"
    )
    format: tuple[Format, ...] = define_option(("rttm",), 7, "what to write, separated by commas")
    exclusive: bool = define_option(False, 7, "write one speaker at a time")

    @property
    def is_neural(self) -> bool:
        return self.system == "neural"
