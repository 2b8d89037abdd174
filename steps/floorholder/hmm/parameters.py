"""The fitted parameters of stage 4."""

from typing import NamedTuple

from floorholder.back_end.parameters import BackEnd, EvidenceWeights
from floorholder.clustering.subsegments import Clustering


class DecoderParameters(NamedTuple):
    back_end: BackEnd
    weights: EvidenceWeights
    """The back end's, with the overrides of the settings."""
    clustering: Clustering | None = None
    """Replaces agglomerative hierarchical clustering."""
