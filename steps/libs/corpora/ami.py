"""The AMI Meeting Corpus as corpus directories, in the split of pyannote/AMI-diarization-setup."""

import logging
import os
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from tqdm import tqdm

from floorholder.common.errors import InputError
from floorholder.formats.rttm import read_rttm
from floorholder.formats.tables import read_roles
from floorholder.formats.text import read_lines
from floorholder.formats.uem import read_uem
from libs.corpora.corpus import Corpus, write_labels
from libs.corpora.download import download_file

logger = logging.getLogger(__name__)

AMI_URL = "https://groups.inf.ed.ac.uk/ami"
SETUP_URL = "https://raw.githubusercontent.com/pyannote/AMI-diarization-setup/main"
SETS = ("train", "dev", "test")
MICROPHONES = {"headset": "Mix-Headset", "distant": "Array1-01"}

_SETUP_DIRECTORY = "AMI-diarization-setup"
_ANNOTATIONS = "ami_public_manual_1.6.2.zip"
_SPEAKER_LIST = "corpusResources/meetings.xml"
_MEETINGS_WITHOUT_ARRAY = ("IS1003b", "IS1007d")
_MEETING_ID = re.compile(r"[A-Z]{2}\d{4}[a-z]?")


@dataclass(frozen=True)
class _FileSource:
    """The files under `directory`. If `url` is set, missing files are downloaded from it."""

    directory: Path
    url: str | None = None

    def get_path(self, name: str) -> Path:
        path = self.directory / name
        if self.url:
            return download_file(f"{self.url}/{name}", path)
        if not path.is_file():
            raise InputError(f"{path}: no such file in this copy of AMI")
        return path


def prepare_ami(
    directory: Path,
    microphone: str,
    audio_dir: Path | None = None,
    setup_dir: Path | None = None,
    roles_file: Path | None = None,
) -> dict[str, Corpus]:
    """Write the corpus directories train, dev and test, with symbolic links to the audio.

    Omitted inputs are downloaded to `directory`/download; the roles only along with the audio.
    The environment variables AMI_URL and AMI_SETUP_URL name mirrors.
    """
    ami_url = os.environ.get("AMI_URL", AMI_URL).rstrip("/")
    setup_url = os.environ.get("AMI_SETUP_URL", SETUP_URL).rstrip("/")
    downloads = directory / "download"
    if audio_dir:
        audio = _FileSource(_find_existing_path(audio_dir, "amicorpus") or audio_dir)
        setup_dir = setup_dir or _find_existing_path(audio_dir, _SETUP_DIRECTORY)
        roles_file = roles_file or _find_existing_path(audio_dir, "roles.tsv", _ANNOTATIONS)
    else:
        audio = _FileSource(downloads / "amicorpus", f"{ami_url}/AMICorpusMirror/amicorpus")
        annotations = _FileSource(downloads, f"{ami_url}/AMICorpusAnnotations")
        roles_file = roles_file or annotations.get_path(_ANNOTATIONS)
    setup = (
        _FileSource(setup_dir)
        if setup_dir
        else _FileSource(downloads / _SETUP_DIRECTORY, setup_url)
    )
    roles = _read_roles(roles_file) if roles_file else {}
    if not roles:
        logger.warning("AMI will have no roles: put %s or roles.tsv in its directory", _ANNOTATIONS)

    # Nothing is written until every input file is available.
    corpora = {name: _collect_split(name, microphone, audio, setup, roles) for name in SETS}
    for name, corpus in corpora.items():
        _link_audio(directory / name / "audio", corpus.audio)
        write_labels(directory / name, corpus)
    return corpora


def _find_existing_path(directory: Path, *names: str) -> Path | None:
    return next((directory / name for name in names if (directory / name).exists()), None)


def _collect_split(
    name: str,
    microphone: str,
    audio: _FileSource,
    setup: _FileSource,
    roles: dict[str, dict[str, str]],
) -> Corpus:
    corpus = Corpus()
    meetings = _read_meeting_list(setup.get_path(f"lists/{name}.meetings.txt"))
    for meeting in tqdm(meetings, desc=name, unit="meeting", disable=None):
        if microphone == "distant" and meeting in _MEETINGS_WITHOUT_ARRAY:
            logger.warning("%s is left out of %s: it has no distant recording", meeting, name)
            continue
        rttm = setup.get_path(f"only_words/rttms/{name}/{meeting}.rttm")
        uem = setup.get_path(f"uems/{name}/{meeting}.uem")
        reference, regions = read_rttm(rttm), read_uem(uem)
        if meeting not in reference or meeting not in regions:
            raise InputError(f"{uem if meeting in reference else rttm}: has no line for {meeting}")
        corpus.reference[meeting], corpus.uem[meeting] = reference[meeting], regions[meeting]
        if meeting in roles:
            corpus.roles[meeting] = roles[meeting]
        file_name = f"{meeting}.{MICROPHONES[microphone]}.wav"
        corpus.audio[meeting] = audio.get_path(f"{meeting}/audio/{file_name}")
    return corpus


def _read_meeting_list(path: Path) -> list[str]:
    meetings = []
    for line_number, line in read_lines(path):
        if not _MEETING_ID.fullmatch(line):
            raise InputError(f"{path}:{line_number}: not the id of an AMI meeting, such as ES2002a")
        meetings.append(line)
    return meetings


def _read_roles(path: Path) -> dict[str, dict[str, str]]:
    """meeting -> speaker -> role, from a roles table or AMI's archive of manual annotations."""
    if path.suffix.lower() != ".zip":
        return read_roles(path)
    roles: dict[str, dict[str, str]] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            root = ElementTree.fromstring(archive.read(_SPEAKER_LIST))
        for meeting in root.iter("meeting"):
            for speaker in meeting.iterfind("speaker[@role]"):
                meeting_roles = roles.setdefault(meeting.attrib["observation"], {})
                meeting_roles[speaker.attrib["global_name"]] = speaker.attrib["role"].upper()
    except zipfile.BadZipFile, KeyError, ElementTree.ParseError:
        raise InputError(f"{path}: not AMI's annotations, which hold {_SPEAKER_LIST}") from None
    return roles


def _link_audio(directory: Path, audio: dict[str, Path]) -> None:
    """Replace the symbolic links in `directory` by one `<meeting>.wav` for each meeting."""
    directory.mkdir(parents=True, exist_ok=True)
    for link in filter(Path.is_symlink, directory.glob("*.wav")):
        link.unlink()
    for meeting, path in audio.items():
        (directory / f"{meeting}.wav").symlink_to(path.resolve())
