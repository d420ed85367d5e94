"""The graphs. A new one is a file with a frozen settings class, and a name in the union below."""

from typing import get_args

from eigenserve_train.graphs.bmatching import BMatching
from eigenserve_train.graphs.knn import Knn

GraphKind = Knn | BMatching

GRAPHS: dict[str, type[GraphKind]] = {kind.name: kind for kind in get_args(GraphKind)}
