"""The whole pipeline as a scikit-learn transformer."""

import tempfile
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.inputs.columns import is_saved_index, without_saved_index
from eigenserve.results import MAX_ERROR, Engine
from eigenserve_train.config import Effort, Settings, settings_from
from eigenserve_train.data.dataset import InMemory
from eigenserve_train.data.points import Scale
from eigenserve_train.execution.workspace import working_beside
from eigenserve_train.pipeline import train

_SETTINGS = "graph", "method", "scale", "pca", "map", "clusters", "effort", "network"  # they keep their names


class GraphEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A graph embedding that can place new rows. The parameters are those of `eigenserve train`.

    `method_options` holds a method's own, such as {"alpha": 0.5}. After `fit`, `embedding_` is the exact embedding,
    `model_` is the `Model` behind `transform`, and `save` writes its bundle.
    """

    def __init__(
        self,
        n_components: int | None = None,
        n_neighbors: int | None = None,
        *,
        graph: str = "knn",
        method: str = "laplacian",
        method_options: dict[str, Any] | None = None,
        scale: Scale = "none",
        pca: int | None = None,
        map: bool = False,
        clusters: int | None = None,
        effort: Effort = "quick",
        network: bool = True,
        engine: Engine = "auto",
        max_error: float = MAX_ERROR,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.graph = graph
        self.method = method
        self.method_options = method_options
        self.scale = scale
        self.pca = pca
        self.map = map
        self.clusters = clusters
        self.effort = effort
        self.network = network
        self.engine = engine
        self.max_error = max_error
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Class labels in `y` go into the bundle for `neighbors`. The embedding never sees them."""
        rows = validate_data(
            self, without_saved_index(X) if hasattr(X, "iloc") and X.ndim == 2 else X, ensure_min_samples=2
        )
        settings = self._settings()
        columns = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        with tempfile.TemporaryDirectory() as folder:
            train(InMemory(rows, _class_names(y), columns), Path(folder, "model"), settings)
            self.bundle_ = {path.name: path.read_bytes() for path in Path(folder, "model").iterdir()}
        self._open()
        self.embedding_ = self.model_.coordinates
        self._n_features_out = self.model_.dim
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        names = list(getattr(self, "feature_names_in_", []))
        if names and hasattr(X, "iloc") and X.ndim == 2:
            given = {name for name in X.columns if name in names or not is_saved_index(str(name))}
            X = X[names] if given == set(names) else X  # any other difference gets scikit-learn's own message
        return self.model_.embed(validate_data(self, X, reset=False), self.engine, self.max_error).embeddings

    def save(self, path: str | PathLike[str]) -> None:
        """Write the bundle that `eigenserve serve` and `Model.load` read."""
        check_is_fitted(self)
        with working_beside(Path(path)) as workspace:
            workspace.publish(self._unpack(workspace.fresh("bundle")))

    def _settings(self) -> Settings:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        options = {name: getattr(self, name) for name in _SETTINGS}
        options |= {"dim": self.n_components, "neighbors": self.n_neighbors, "seed": int(seed)}
        if misplaced := options.keys() & (self.method_options or {}).keys():
            raise InputError(f"{min(misplaced)} is not an option of the method; take it out of method_options")
        return settings_from(options | (self.method_options or {}))

    def _unpack(self, folder: Path) -> Path:
        for name, content in self.bundle_.items():
            (folder / name).write_bytes(content)
        return folder

    def _open(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            self.model_ = Model.load(self._unpack(Path(folder)), mmap=False)

    def __getstate__(self) -> dict[str, Any]:
        # FAISS and onnxruntime objects do not pickle, so the model travels as its bundle's bytes.
        return {name: value for name, value in super().__getstate__().items() if name != "model_"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "bundle_" in state:
            self._open()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _class_names(y: Any) -> list[str] | None:
    """None unless `y` is one class for each row."""
    if y is None or (labels := np.asarray(y)).ndim != 1:
        return None
    if labels.dtype.kind == "f":
        return None if not np.array_equal(labels, np.rint(labels)) else [f"{label:.0f}" for label in labels]
    return ["" if label is None or str(label) in ("nan", "<NA>") else str(label) for label in labels.tolist()]
