"""Trials of `--voices` and `--link` on a corpus whose labels hold across its recordings."""

import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorholder.audio.discovery import find_recordings
from floorholder.audio.recording import Recording
from floorholder.common.errors import InputError
from floorholder.config.settings import Settings
from floorholder.models.loading import Models
from floorholder.naming.labels import EnrolledSpeakers
from floorholder.naming.linking import Appearance, link_speakers, list_appearances
from floorholder.naming.matching import match_voices
from floorholder.naming.voiceprints import EmbeddingSpace, Voiceprint, read_voiceprints
from floorholder.pipeline.batch import diarize_batch
from floorholder.pipeline.enrollment import MIN_ENROLLMENT_SECONDS, enroll_speaker
from floorholder.turns import speakers_of, turns_to_activity
from libs.corpora.corpus import read_corpus

DRAW_COUNT = 20


class Trials(NamedTuple):
    speakers: list[Appearance]
    """The diarized speakers, in order of recording."""
    identities: list[str]
    """The reference label with which each of them shares most time."""
    clips: list[Voiceprint]
    """The enrollment candidates. `source` is the id of the recording that one is from."""

    def select_people(self, people: Collection[str]) -> Trials:
        indices = [index for index, person in enumerate(self.identities) if person in people]
        return Trials(
            [self.speakers[index] for index in indices],
            [self.identities[index] for index in indices],
            [clip for clip in self.clips if clip.name in people],
        )


def collect_trials(directory: Path, settings: Settings, models: Models) -> Trials:
    """Diarize the corpus. Without `clips/` in it, each person's main speakers are the clips."""
    corpus, trials = read_corpus(directory), Trials([], [], [])
    recordings = {
        name: Recording.from_file(corpus.audio[name]) for name in sorted(corpus.reference)
    }
    results = {}
    for name, result in diarize_batch(recordings, settings, models):
        if isinstance(result, InputError):
            raise result
        people, activity = (
            speakers_of(corpus.reference[name]),
            result.compute_activity().astype(float),
        )
        overlap = activity.T @ turns_to_activity(corpus.reference[name], people, len(activity))
        results[name] = list_appearances(result), [people[row.argmax()] for row in overlap]
    for name, (speakers, identities) in sorted(results.items()):
        trials.speakers.extend(speakers)
        trials.identities.extend(identities)
        by_duration = sorted(zip(identities, speakers, strict=True), key=lambda x: x[1].talk_time)
        trials.clips.extend(
            Voiceprint(
                person, models.voice_model.version, name, main.talk_time, main.embedding.tolist()
            )
            for person, main in dict(by_duration).items()
            if main.talk_time >= MIN_ENROLLMENT_SECONDS
        )
    if (directory / "clips").is_dir():
        return trials._replace(clips=_enroll_clips(directory / "clips", settings, models))
    return trials


def _enroll_clips(directory: Path, settings: Settings, models: Models) -> list[Voiceprint]:
    with tempfile.TemporaryDirectory() as voices:
        for name, path in find_recordings([directory]).items():
            enroll_speaker(name, {name: Recording.from_file(path)}, Path(voices), settings, models)
        return read_voiceprints(Path(voices), models.voice_model.version)


def count_names(
    trials: Trials, thresholds: Sequence[float], enrolled_proportion: float
) -> list[Counter[str]]:
    """For each threshold: `enrolled` speakers, their `right` and `wrong` names; `strangers`, and
    how many are `named`.

    Each draw enrolls that proportion of the people from one clip each, and scores the recordings
    that gave no clip.
    """
    rng, counts = np.random.default_rng(0), [Counter[str]() for _ in thresholds]
    people = sorted({clip.name for clip in trials.clips})
    for _ in range(DRAW_COUNT * bool(people)):
        clips = []
        for person in rng.permutation(people)[: int(np.ceil(len(people) * enrolled_proportion))]:
            candidates = [clip for clip in trials.clips if clip.name == person]
            clips.append(candidates[rng.integers(len(candidates))])
        enrolled = EnrolledSpeakers.from_voiceprints(clips, [EmbeddingSpace(clips[0].model, 0)])
        seconds = np.array([speaker.talk_time for speaker in trials.speakers])
        scores = enrolled.compute_margins(
            [np.array([s.embedding for s in trials.speakers])], seconds
        )
        sources = {clip.source for clip in clips}
        for recording, group in groupby(range(len(scores)), lambda i: trials.speakers[i].recording):
            if recording in sources:
                continue
            rows = list(group)
            for threshold, count in zip(thresholds, counts, strict=True):
                matches = match_voices(scores[rows] - threshold)
                for position, row in enumerate(rows):
                    name = enrolled.names[matches[position]] if position in matches else None
                    if (person := trials.identities[row]) in enrolled.names:
                        count["enrolled"] += 1
                        count["right" if name == person else "wrong"] += bool(name)
                    else:
                        count["strangers"] += 1
                        count["named"] += bool(name)
    return counts


def count_links(trials: Trials, threshold: float) -> Counter[str]:
    """`people`, `speakers` and `labels`; `possible links`, `right links` and `false links`.

    A link is possible for a speaker whose person is in an earlier recording, and right if their
    label is too. A false link is a speaker who is not their label's most frequent person.
    """
    links = link_speakers(trials.speakers, threshold).links
    members: dict[str, Counter[str]] = {}
    first_recordings: dict[str, str] = {}
    count = Counter(people=len(set(trials.identities)), speakers=len(links))
    for link, person in zip(links, trials.identities, strict=True):
        earlier = members.setdefault(link.person, Counter())
        if first_recordings.setdefault(person, link.recording) != link.recording:
            count["possible links"] += 1
            count["right links"] += person in earlier
        earlier[person] += 1
    count["labels"] = len(members)
    count["false links"] = sum(people.total() - max(people.values()) for people in members.values())
    return count


def format_rate(count: Counter[str], numerator: str, denominator: str) -> str:
    return f"{count[numerator] / count[denominator]:.1%}" if count[denominator] else ""
