"""Fit a graph embedding exactly, distil it into a network, and write the bundle that `eigenserve` serves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eigenserve.errors import needs_extra

if TYPE_CHECKING:
    from eigenserve_train.estimators.classifier import BMatchingClassifier
    from eigenserve_train.estimators.graph_embedding import GraphEmbedding
    from eigenserve_train.estimators.matching import b_matching

__all__ = ["BMatchingClassifier", "GraphEmbedding", "b_matching"]

_HOMES = {
    "BMatchingClassifier": "estimators.classifier",
    "GraphEmbedding": "estimators.graph_embedding",
    "b_matching": "estimators.matching",
}


def __getattr__(name: str) -> Any:
    # Imported on first use: the command line loads this package even where the `train` extra is absent.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("train", name):
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
