"""The benchmark's cases: inputs made from a labelled corpus, and the commands to time on them."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import av
import numpy as np
import soundfile

from floorholder.audio.reading import read_mono
from floorholder.common.arrays import SAMPLE_RATE
from floorholder.formats.rttm import format_rttm, read_rttm
from floorholder.formats.text import atomic_write, write_text
from floorholder.turns import Turn, speakers_of
from libs.corpora.corpus import read_corpus
from libs.measure.feature_commands import build_feature_commands
from libs.measure.timing import PROGRAM, Command

SECONDS = {"30s": 30, "10min": 600, "1h": 3600}
SWEEPS = {f"features-{name}": name for name in SECONDS}
INTERFACES = {f"interfaces-{name}": name for name in ("30s", "10min")}
CASES = (
    *SECONDS,
    *("call", "pauses", "cores", "recipe", "4h", "speakers", "clips", "score"),
    *SWEEPS,
    *INTERFACES,
)

Commands = dict[str, Command]


@dataclass
class Workloads:
    corpus: Path
    work_dir: Path
    recipe: Path
    peers: Mapping[str, str]
    """Commands that take an output directory and a 16 kHz WAV file."""
    speaker_count_audio: Sequence[Path]
    """Recordings with different numbers of speakers."""
    reference: Path | None
    """A large RTTM to score."""
    voice_model: str | None = None
    """Timed beside the default model and the peers."""
    call: Path | None = None
    """A real recording. floorholder reads it as it is, and the peers a WAV copy."""
    server_address: str = ""
    """The host and port of a running `floorholder serve`, for INTERFACES."""

    def __post_init__(self) -> None:
        labels = read_corpus(self.corpus)
        self._audio = list(labels.audio.values())
        counts = {name: len(speakers_of(turns)) for name, turns in labels.reference.items()}
        self._max_speaker_audio = labels.audio[max(counts, key=counts.__getitem__)]

    def build_commands(self, case: str) -> Commands:
        """The commands of one of CASES. The first is the baseline."""
        if length := SWEEPS.get(case):
            return build_feature_commands(
                self._loop_audio(length, self._audio, SECONDS[length]), self.work_dir / case
            )
        if length := INTERFACES.get(case):
            return self._build_interfaces(self._loop_audio(length, self._audio, SECONDS[length]))
        match case:
            case "30s" | "10min" | "1h":
                return self._build_peers(self._loop_audio(case, self._audio, SECONDS[case]))
            case "call":
                return self._build_call_commands(self.call) if self.call else {}
            case "pauses":
                return self._build_peers(
                    self._add_pauses(self._loop_audio("10min", self._audio, 600))
                )
            case "cores":
                return self._build_core_commands(self._loop_audio("1h", self._audio, 3600))
            case "recipe":
                return {
                    "floorholder diarize": self._build_command(self.corpus / "audio"),
                    "run.sh": self._build_recipe(self.corpus),
                }
            case "4h":
                lengths = {"24min": 1440, "4h": 14400}
                return {
                    n: self._build_command(self._loop_audio(n, [self._max_speaker_audio], s))
                    for n, s in lengths.items()
                }
            case "speakers":
                return {
                    p.stem: self._build_command(self._loop_audio(p.stem, [p], 600))
                    for p in self.speaker_count_audio
                }
            case "clips":
                return {
                    f"{n} clips": self._build_command(self._write_clips(n)) for n in (100, 1000)
                }
        return self._build_score_commands(self.reference) if self.reference else {}

    def _build_command(self, audio: Path, *options: str) -> Command:
        return Command([PROGRAM, "diarize", audio, "-o", self.work_dir / "floorholder", *options])

    def _build_recipe(self, data: Path) -> Command:
        directory = self.work_dir / "recipe"
        return Command([self.recipe, "--data", data, "--work-dir", directory], directory)

    def _build_core_commands(self, audio: Path) -> Commands:
        """The last shows how much the cores slow each other, which bounds any parallel speedup."""
        pinned: list[list[str | Path]] = [
            ["taskset", "-c", core, PROGRAM, "diarize", audio, "-o", self.work_dir / f"core{core}"]
            for core in "01"
        ]
        first, second = (shlex.join(map(str, arguments)) for arguments in pinned)
        return {
            "all cores": self._build_command(audio),
            "one core": Command(pinned[0]),
            "two at once, on a core each": Command(["sh", "-c", f"{first} & {second} && wait $!"]),
        }

    def _build_interfaces(self, audio: Path) -> Commands:
        program = "import sys, floorholder; floorholder.diarize(sys.argv[1])"
        url = f"http://{self.server_address}/v1/diarize"
        return {
            "floorholder diarize": self._build_command(audio),
            "Python": Command([sys.executable, "-c", program, audio]),
            "run.sh": self._build_recipe(audio),
            "floorholder stream": Command([PROGRAM, "stream", audio]),
            "request": Command(["curl", "--fail", "--noproxy", "*", "-F", f"file=@{audio}", url]),
        }

    def _build_peers(self, audio: Path, wav: Path | None = None) -> Commands:
        commands = {"floorholder": self._build_command(audio)}
        if self.voice_model:
            commands["--voice-model"] = self._build_command(
                audio, "--voice-model", self.voice_model
            )
        return commands | {
            name: Command([*shlex.split(command), self.work_dir / name, wav or audio])
            for name, command in self.peers.items()
        }

    def _build_call_commands(self, call: Path) -> Commands:
        wav = self.work_dir / "call.wav"
        soundfile.write(wav, read_mono(call).clip(-1, 1), SAMPLE_RATE)
        m4a = self.work_dir / f"{call.stem}-aac.m4a"
        if not m4a.exists():
            _encode_m4a(call, m4a)
        return self._build_peers(call, wav) | {"floorholder, M4A": self._build_command(m4a)}

    def _add_pauses(self, audio: Path) -> Path:
        """Replace every second minute with noise at -60 dBFS."""
        minutes, path = (
            read_mono(audio).reshape(-1, 60 * SAMPLE_RATE),
            self.work_dir / "pauses.wav",
        )
        minutes[1::2] = np.random.default_rng(0).normal(0, 1e-3, minutes[1::2].shape)
        soundfile.write(path, minutes.ravel(), SAMPLE_RATE)
        return path

    def _loop_audio(self, name: str, sources: Sequence[Path], seconds: int) -> Path:
        """Concatenate `sources`, cyclically, into a file of `seconds`."""
        path, sample_count = self.work_dir / f"{name}.wav", seconds * SAMPLE_RATE
        if not path.exists():
            with (
                atomic_write(path) as file,
                soundfile.SoundFile(file, "w", SAMPLE_RATE, 1, format="WAV") as wav,
            ):
                for source in cycle(sources):
                    wav.write(read_mono(source)[: sample_count - wav.tell()].clip(-1, 1))
                    if wav.tell() >= sample_count:
                        break
        return path

    def _write_clips(self, count: int) -> Path:
        """A directory of 10 s clips, one beginning every 3 s."""
        directory = self.work_dir / f"clips{count}"
        if not directory.exists():
            samples = read_mono(self._loop_audio("1h", self._audio, 3600))
            directory.mkdir()
            for index in range(count):
                clip = samples[3 * index * SAMPLE_RATE :][: 10 * SAMPLE_RATE]
                soundfile.write(directory / f"{index:04d}.wav", clip, SAMPLE_RATE)
        return directory

    def _build_score_commands(self, reference: Path) -> Commands:
        """The hypothesis is `reference` with turns shifted by up to 0.3 s and 10% relabelled."""
        rng, hypothesis, texts = (np.random.default_rng(0), self.work_dir / "disturbed.rttm", [])
        for name, turns in read_rttm(reference).items():
            speakers, shifted_turns = speakers_of(turns), []
            for turn, shift in zip(turns, rng.uniform(0, 0.3, len(turns)), strict=True):
                speaker = rng.choice(speakers) if rng.random() < 0.1 else turn.speaker
                shifted_turns.append(Turn(turn.start + shift, turn.end + shift, speaker))
            texts.append(format_rttm(name, shifted_turns))
        write_text(hypothesis, "".join(texts))
        return {
            "floorholder score": Command([PROGRAM, "score", reference, hypothesis]),
            "md-eval": Command(["sctk", "md-eval", "-r", reference, "-s", hypothesis]),
        }


def _encode_m4a(source: Path, target: Path) -> None:
    """AAC in stereo at 44.1 kHz, as phones and meeting programs write it."""
    with av.open(source) as reader, atomic_write(target) as file, av.open(file, "w", "ipod") as m4a:
        stream = m4a.add_stream("aac", 44_100, {"aac_coder": "fast"}, layout="stereo")
        for frame in reader.decode(audio=0):
            frame.pts = None
            m4a.mux(stream.encode(frame))
        m4a.mux(stream.encode(None))
