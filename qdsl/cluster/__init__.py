"""Clustering by QUBOs, after Kumar et al., arXiv:1708.05753. It needs the ``sklearn`` extra."""

from qdsl.errors import require

require("sklearn", "sklearn")

from qdsl.cluster.estimator import QuboClustering  # noqa: E402
from qdsl.cluster.tree import ClusterTree  # noqa: E402

__all__ = ["ClusterTree", "QuboClustering"]
