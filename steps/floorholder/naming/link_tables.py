"""The links between the speakers of one batch, and their two tables."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from floorholder.common.hashing import compute_digest
from floorholder.datatypes.diarization import Diarization
from floorholder.formats.spreadsheet import format_csv, read_csv
from floorholder.formats.text import sanitize_field
from floorholder.naming.labels import rename_speakers
from floorholder.storage.manifest import load_manifest, move_to_backup

PEOPLE_NAME, LINKS_NAME = "linked-people.csv", "linked-speakers.csv"


class Link(NamedTuple):
    """One speaker of one recording, and who they are."""

    recording: str
    speaker: str
    """Their label without linking."""
    person: str
    talk_time: float
    score: float | None
    """The mean cosine with that person's speakers in other recordings, if there are any."""
    runner_up: str | None
    runner_up_score: float | None
    """The same for the most similar other person."""


class Person(NamedTuple):
    person: str
    num_recordings: int
    talk_time: float
    recordings: tuple[str, ...]


@dataclass(frozen=True)
class SpeakerLinks:
    links: list[Link]
    labels: dict[tuple[str, str], str] = field(default_factory=dict, repr=False)
    """The linked label of each (recording, speaker), before corrections."""
    names: dict[str, str] = field(default_factory=dict, repr=False)
    """See `Diarization.linked_names`."""

    @cached_property
    def people(self) -> list[Person]:
        """In order of first appearance."""
        links_by_person = defaultdict(list)
        for link in self.links:
            links_by_person[link.person].append(link)
        return [
            Person(
                person,
                len(links),
                round(sum(link.talk_time for link in links), 3),
                tuple(link.recording for link in links),
            )
            for person, links in links_by_person.items()
        ]

    @cached_property
    def tables(self) -> dict[str, str]:
        """The text of each file."""
        people = (p._asdict() | {"recordings": " ".join(p.recordings)} for p in self.people)
        return {
            PEOPLE_NAME: format_csv(Person._fields, people),
            LINKS_NAME: format_csv(Link._fields, (link._asdict() for link in self.links)),
        }

    @cached_property
    def digest(self) -> str:
        return compute_digest(self.tables)

    def relabel_speakers(self, diarization: Diarization) -> Diarization:
        labels = [self.labels[diarization.recording, name] for name in diarization.speaker_names]
        return replace(rename_speakers(diarization, labels), linked_names=self.names)

    def map_names(
        self, map_id: Callable[[str], str], map_name: Callable[[str], str]
    ) -> SpeakerLinks:
        """The tables alone, with other recording ids and speaker names."""
        links = [
            link._replace(
                recording=map_id(link.recording),
                speaker=map_name(link.speaker),
                person=map_name(link.person),
                runner_up=link.runner_up and map_name(link.runner_up),
            )
            for link in self.links
        ]
        return SpeakerLinks(links)


def substitute_linked_names(
    names: Sequence[str], linked_names: Mapping[str, str], user_names: Collection[str]
) -> list[str]:
    """One recording's `names` after `linked_names`, which never joins two of its speakers."""
    substituted = list(names)
    for index, name in enumerate(names):
        new_name = name if name in user_names else linked_names.get(name, name)
        if sanitize_field(new_name) not in map(sanitize_field, substituted):
            substituted[index] = new_name
    return substituted


def update_link_tables(
    directory: Path, recordings: Collection[str], links: SpeakerLinks | None
) -> None:
    """Before these recordings are written there, so that no table contradicts their labels.

    Earlier tables that cover other recordings too are backed up, as they still describe those.
    """
    manifest = load_manifest(directory)
    if not links and not manifest.has_file(LINKS_NAME):
        return
    with manifest.hold_lock():
        entry = manifest.get_latest_entry(LINKS_NAME)
        if (
            links
            and entry
            and entry.inputs == links.digest
            and manifest.get_current_entry(LINKS_NAME)
        ):
            return
        covered = sorted({link.recording for link in links.links}) if links else []
        earlier = set(entry.metadata.get("recordings", ())) if entry else set()
        if entry and earlier and (links or not earlier.isdisjoint(recordings)):
            if earlier.difference(recordings, covered):
                for name in filter(manifest.find_intact_entry, entry.files):
                    move_to_backup(directory / name, "is of an earlier run, with other recordings")
            manifest.discard_result(LINKS_NAME)
        if links:
            manifest.write_result(LINKS_NAME, links.tables, links.digest, recordings=covered)


def remove_from_link_tables(directory: Path, recordings: Collection[str]) -> None:
    """Remove the rows of `recordings`, and the names of the people who occur only there."""
    manifest = load_manifest(directory)
    entry = manifest.get_current_entry(LINKS_NAME)
    if not entry or set(entry.metadata.get("recordings", ())).isdisjoint(recordings):
        return
    rows: list[dict[str, Any]] = read_csv(directory / LINKS_NAME)
    rows = [row for row in rows if row["recording"] not in recordings]
    people = {row["person"] for row in rows}
    for row in rows:
        row["talk_time"] = float(row["talk_time"])
        if row["runner_up"] not in people:
            row["runner_up"] = row["runner_up_score"] = None
    links = SpeakerLinks([Link(**row) for row in rows])
    covered = sorted({link.recording for link in links.links})
    manifest.write_result(LINKS_NAME, links.tables, links.digest, recordings=covered)
