"""Stable labels for clusters that are computed again and again."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from floorholder.common.arrays import Floats
from floorholder.datatypes.diarization import Diarization
from floorholder.naming.labels import AUTOMATIC_LABEL, format_automatic_label
from floorholder.scoring.der import map_speakers
from floorholder.turns import Turn, bridge_pauses

MIN_SHARED_PROPORTION = 0.25
"""A cluster inherits a label only if they share this proportion of the smaller one's frames."""


class LabelTracker:
    """Each cluster keeps the label under which most of its speech was output.

    A label is created at a cluster's first output, so the numbers are in order of appearance.
    """

    def __init__(self, max_speakers: int | None) -> None:
        self._max_speakers = max_speakers
        self._labels: list[str] = []
        self._cluster_labels: dict[int, str] = {}
        self._last_number = self._reserved_number = 0
        self._renamed: dict[str, str] = {}
        """The enrolled name that replaced each automatic label. That label is not used again."""

    def match_clusters(
        self, label_frames: Sequence[Counter[str]], names: Mapping[int, str]
    ) -> None:
        """From each cluster's frames under each label, and the enrolled `names` by cluster."""
        shared = np.zeros((len(label_frames), len(self._labels)))
        for cluster, counts in enumerate(label_frames):
            for label, frame_count in counts.items():
                shared[cluster, self._labels.index(self._renamed.get(label, label))] += frame_count
        totals = np.minimum.outer(shared.sum(axis=1), shared.sum(axis=0))
        scores: Floats = np.where(shared >= MIN_SHARED_PROPORTION * totals, shared, 0)
        for cluster, name in names.items():
            is_named = [not AUTOMATIC_LABEL.fullmatch(label) for label in self._labels]
            scores[cluster, is_named] = 0
            if name in self._labels:
                scores[cluster, self._labels.index(name)] = shared.sum() + 1
        pairs = sorted(
            zip(*linear_sum_assignment(scores, maximize=True), strict=True),
            key=lambda pair: -scores[pair],
        )
        pair_count = sum(scores[pair] > 0 for pair in pairs)
        if self._max_speakers:  # clusters that can get no new label take the unmatched ones
            pair_count = max(pair_count, len(label_frames) + len(self._labels) - self._max_speakers)
        self._cluster_labels = {
            int(row): self._labels[column] for row, column in pairs[:pair_count]
        }
        for cluster, name in names.items():
            if name not in self._labels:
                self._assign_name(cluster, name)

    def get_label(self, cluster: int) -> str:
        if cluster not in self._cluster_labels:
            self._last_number = max(self._last_number, self._reserved_number) + 1
            self._labels.append(label := format_automatic_label(self._last_number))
            self._cluster_labels[cluster] = label
        return self._cluster_labels[cluster]

    def map_offline_speakers(self, diarization: Diarization, pieces: Iterable[Turn]) -> list[str]:
        """A name for each speaker of `diarization`: the label of the live `pieces` that match.

        Enrolled names stay. A speaker without a match gets a number that the stream then skips.
        """
        offline_names = [speaker.name for speaker in diarization.speakers]
        names = {name: name for name in offline_names if not AUTOMATIC_LABEL.fullmatch(name)}
        renamed = (p._replace(speaker=self._renamed.get(p.speaker, p.speaker)) for p in pieces)
        matches = map_speakers(bridge_pauses(renamed, 0), diarization.turns)
        names = {name: label for name, label in matches.items() if label not in names} | names
        numbers = count(self._last_number + 1)
        for name in offline_names:
            if name not in names:
                names[name] = format_automatic_label(number := next(numbers))
                self._reserved_number = max(self._reserved_number, number)
        return [names[name] for name in offline_names]

    def _assign_name(self, cluster: int, name: str) -> None:
        label = self._cluster_labels.get(cluster)
        if label is None:
            self._labels.append(name)
        elif AUTOMATIC_LABEL.fullmatch(label):
            self._labels[self._labels.index(label)] = self._renamed[label] = name
        else:  # `max_speakers` forced another person's name on it
            return
        self._cluster_labels[cluster] = name
