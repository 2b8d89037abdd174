"""Linking, for embeddings whose speakers are known."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from floorholder.common.arrays import normalize_l2
from floorholder.naming.link_tables import LINKS_NAME, PEOPLE_NAME, Link, Person, update_link_tables
from floorholder.naming.linking import Appearance, link_speakers


def make_appearance(recording, degrees, speaker="speaker1", seconds=10.0):
    angle = np.radians(degrees)
    return Appearance(recording, speaker, seconds, np.array([np.cos(angle), np.sin(angle)]))


def link_people(*speakers, threshold=0.8):
    return [link.person for link in link_speakers(speakers, threshold).links]


def group_keys(labels, keys):
    return {
        frozenset(k for k, label in zip(keys, labels, strict=True) if label == x) for x in labels
    }


def make_vectors(seed, count=60):
    rng = np.random.default_rng(seed)
    centers = rng.normal(size=(8, 6))
    return normalize_l2(centers[rng.integers(8, size=count)] + rng.normal(0, 0.6, (count, 6)))


@pytest.mark.parametrize("seed", range(5))
def test_it_is_average_linkage(seed):
    vectors = make_vectors(seed)
    actual = link_people(*(Appearance(f"{n:02}", "speaker1", 10, v) for n, v in enumerate(vectors)))
    expected = fcluster(linkage(vectors, "average", "cosine"), 0.2, "distance")
    assert 8 < len(set(actual)) < 50
    assert group_keys(actual, range(60)) == group_keys(expected, range(60))


@pytest.mark.parametrize("seed", range(5))
def test_neither_order_nor_ids_matter_and_a_recording_has_a_label_once(seed):
    vectors, actual = make_vectors(seed), []
    for ids in (np.arange(15), np.random.default_rng(seed).permutation(15)):
        speakers = [
            Appearance(str(ids[n // 4]), f"speaker{n + 1}", 1, v) for n, v in enumerate(vectors)
        ]
        links = link_speakers(speakers, 0.5).links
        assert len({(link.recording, link.person) for link in links}) == 60
        actual.append(group_keys([link.person for link in links], [link.speaker for link in links]))
    assert actual[0] == actual[1]
    assert len(actual[0]) < 20


def test_short_speech_links_at_a_lower_cosine_than_long_speech():
    for seconds, expected in (3, "person1"), (600, "person2"):
        assert (
            link_people(
                make_appearance("a", 0, seconds=seconds), make_appearance("b", 40, seconds=seconds)
            )[1]
            == expected
        )


def test_copies_of_one_recording_are_linked():
    copies = [
        make_appearance(name, 0, speaker) for name in "abc" for speaker in ("speaker1", "speaker2")
    ]
    assert sorted(link_people(*copies)) == ["person1"] * 3 + ["person2"] * 3


def test_a_name_reaches_earlier_recordings_and_two_names_stay_apart():
    speakers = (
        make_appearance("a", 0),
        make_appearance("b", 5, "Ann Lee"),
        make_appearance("c", 12, "Bo"),
        make_appearance("d", 90, "Ann_Lee"),
    )
    assert link_people(*speakers[:3]) == ["Ann Lee", "Ann Lee", "Bo"]
    assert link_people(*speakers[1:]) == ["Ann Lee", "Bo", "Ann Lee"]
    assert link_people(make_appearance("a", 0), make_appearance("b", 90, "person1")) == [
        "person2",
        "person1",
    ]


def test_speakers_without_embeddings_stay_apart():
    without_embedding = Appearance("a", "speaker1", 1, np.zeros(0))
    linked = link_speakers(
        [without_embedding, without_embedding._replace(recording="b"), make_appearance("c", 0)], 0.8
    )
    assert [link[2:3] + link[4:] for link in linked.links] == [
        (f"person{n}", None, None, None) for n in (1, 2, 3)
    ]
    assert link_people(without_embedding) == ["person1"]
    assert link_people() == []


def test_scores_are_against_other_recordings():
    linked = link_speakers(
        [
            make_appearance("a", 0),
            make_appearance("a", 60, "speaker2"),
            make_appearance("=b", 0, seconds=2.5),
        ],
        0.8,
    )
    assert linked.links == [
        Link("=b", "speaker1", "person1", 2.5, 1.0, "person2", 0.5),
        Link("a", "speaker1", "person1", 10.0, 1.0, None, None),
        Link("a", "speaker2", "person2", 10.0, None, "person1", 0.5),
    ]
    assert linked.people[0] == Person("person1", 2, 12.5, ("=b", "a"))
    assert linked.tables[PEOPLE_NAME].splitlines()[1:] == [
        "person1,2,12.5,'=b a",
        "person2,1,10.0,a",
    ]


def test_tables_go_when_their_recordings_are_written_anew(tmp_path):
    linked = link_speakers([make_appearance("a", 0), make_appearance("b", 0)], 0.8)

    def update_tables(recordings, linked):
        update_link_tables(tmp_path, recordings, linked)
        return [path.parent.name for path in sorted(tmp_path.rglob(LINKS_NAME))]

    assert (
        update_tables("a", linked)
        == update_tables("b", linked)
        == update_tables("c", None)
        == [tmp_path.name]
    )
    assert update_tables("ab", None) == []
    assert update_tables("ab", linked) == [tmp_path.name]
    assert update_tables("a", None) == ["kept1"]
    assert not (tmp_path / PEOPLE_NAME).exists()
