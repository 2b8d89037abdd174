"""Each parser that we wrote, with a well-formed input from which a fuzzer can start."""

import io
import json
import shutil
import struct

from floorholder import shipped
from floorholder.audio import containers
from floorholder.common.errors import InputError
from floorholder.config.parsing import make_settings
from floorholder.counting.model_file import read_counter
from floorholder.formats import subtitles, tables
from floorholder.formats.annotations import read_annotation
from floorholder.formats.corrections import read_corrections
from floorholder.formats.eaf import format_eaf
from floorholder.formats.rttm import read_rttm
from floorholder.formats.textgrid import format_textgrid
from floorholder.formats.uem import read_uem
from floorholder.naming.replacements import read_replacements
from floorholder.naming.voiceprints import read_voiceprints
from floorholder.roles.model_file import read_role_model
from floorholder.storage.manifest import OutputManifest
from floorholder.transcripts.reading import read_transcript
from libs.kaldi import data_directory
from libs.kaldi.archives import ArchiveLocation, read_matrix

CUES = [subtitles.Cue(1, 2.5, "Hello, <i>you</i>", "Ann"), subtitles.Cue(3, 4, "你好", "Bo")]
WORD = {"word": " Hi", "start": 1, "end": 1.5}
TOKEN = {"text": " Hi", "offsets": {"from": 0, "to": 500}}
VOICE = {"format": "floorholder voice", "version": 1, "name": "Ann", "model": "m", "seconds": 2}


def parse_transcript(path):
    return read_transcript(path, "a")


def parse_roles(path):
    for file in shipped.ROLES.iterdir():
        if file.name != path.name:
            shutil.copy(file, path.parent)
    return read_role_model(path.parent)


def parse_matrix(path):
    try:
        return read_matrix(ArchiveLocation(path)).shape
    except ValueError as error:  # its callers name the file
        raise InputError(str(error)) from None


def parse_container(path):
    return containers.check_length(containers.UntaggedFile(io.BytesIO(path.read_bytes())))


def encode_json(document):
    return json.dumps(document).encode()


# The file's name: its reader, and its content.
PARSERS = {
    "a.corrections.rttm": (
        lambda path: read_corrections(path, "a"),
        b";; floorholder corrections, version 1\n;; floorholder voice a x 1 2\n"
        b";; floorholder name a x Ann Lee\nSPEAKER a 1 0.5 2 <NA> <NA> Ann_Lee <NA> <NA>\n"
        b';; floorholder removed a x 3 1\n;; floorholder words a x 1 1 ["a", "b"]\n'
        b';; floorholder result a 2027-01-01T00:00:00Z {"duration": 9, "has_transcript": true, '
        b'"source": {"checksums": {"file": "0"}}, "speakers": [{"name": "x", "channel": 1}], '
        b'"turns": [[1, 2, "x", 0.5]], "segments": [["x", 1, [[" a", 1, 2, true]]]]}\n',
    ),
    "names.csv": (read_replacements, b'original,replacement\n"Lee, Ann",P1\n'),
    "a.rttm": (read_rttm, b";; x\nSPEAKER a 1 0.5 2 <NA> <NA> Ann 0.9 <NA>\n"),
    "a.uem": (read_uem, b"# x\na 1 0 2.5\n"),
    "roles.tsv": (tables.read_roles, b'Title\nrecording;speaker;role\na;"Ann Lee";pm\n'),
    "counts": (tables.read_speaker_counts, b"recording,speakers\na,2\nb,3.0\n"),
    "a.conf": (make_settings, b'--max-speakers=6 # x\n--voices="a b"\n--format=srt,vtt\n'),
    "segments": (lambda path: data_directory.read_segments(path, "a"), b"u a 0.5 2\nv a 3 -1\n"),
    "a.ark": (parse_matrix, b"\0BFM \4\1\0\0\0\4\2\0\0\0" + bytes(8)),
    "b.ark": (parse_matrix, b"\0BCM2 " + struct.pack("<ffiiH", 0, 1, 1, 1, 7)),
    "a.srt": (parse_transcript, subtitles.format_srt(CUES).encode()),
    "a.vtt": (parse_transcript, subtitles.format_vtt(CUES).encode()),
    "a.ctm": (parse_transcript, b";; x\na 1 0.5 0.2 Hi 0.9\nb 1 1 1 there\n"),
    "whisper.json": (
        parse_transcript,
        encode_json({"segments": [{**WORD, "words": [WORD]}], "words": [WORD]}),
    ),
    "cpp.json": (parse_transcript, encode_json({"transcription": [{**TOKEN, "tokens": [TOKEN]}]})),
    "chunks.json": (
        parse_transcript,
        encode_json({"chunks": [{"text": " Hi there", "timestamp": [0, None]}]}),
    ),
    "vosk.json": (
        parse_transcript,
        encode_json([{"alternatives": [{"result": [WORD], "text": "Hi"}]}]),
    ),
    "nemo.json": (
        parse_transcript,
        encode_json(
            {
                "audio_filepath": "a.wav",
                "offset": 1,
                "word": [WORD],
                "segment": [{**WORD, "speaker": "Ann"}],
            }
        ),
    ),
    "onnx.json": (parse_transcript, encode_json({"tokens": [" Hi"], "timestamps": [1]})),
    "a.eaf": (
        lambda path: read_annotation(path, "a"),
        format_eaf({"Ann": [(1, 2, "x")]}, None).encode(),
    ),
    "a.TextGrid": (
        lambda path: read_annotation(path, "a"),
        format_textgrid({"Ann": [(1, 2, "x")]}, 3).encode(),
    ),
    "a.voice.json": (
        lambda path: read_voiceprints(path.parent, "m"),
        encode_json({**VOICE, "vector": [1]}),
    ),
    "counter.json": (read_counter, shipped.COUNTER.read_bytes()),
    "roles.json": (parse_roles, (shipped.ROLES / "roles.json").read_bytes()),
    "3gram.arpa": (parse_roles, (shipped.ROLES / "3gram.arpa").read_bytes()),
    ".floorholder": (
        lambda path: OutputManifest(path.parent),
        encode_json({"key": "a", "files": {"a.rttm": "0"}, "inputs": "", "facts": {}}) + b"\n",
    ),
    "a.wav": (
        parse_container,
        b"ID3\4\0\0\0\0\0\1\0RIFF\x1c\0\0\0WAVEdata\2\0\0\0\0\0LIST\0\0\0\0",
    ),
    "a.mkv": (parse_container, b"\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\x81\0"),
    "a.ogg": (parse_container, b"OggS\0\4" + bytes(20) + b"\1\1\0"),
}
