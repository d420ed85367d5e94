"""The whole pipeline as a scikit-learn transformer."""

import tempfile
from collections.abc import Mapping, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import ClassifierTags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.inputs.containers.annotated import is_annotated
from eigenserve.inputs.containers.frames import is_frame
from eigenserve.results import FALSE_ALARMS, MAX_ERROR, EngineChoice, Prediction, Wanted, frame_of
from eigenserve.schema.spelling import text_of
from eigenserve.tables import Reading
from eigenserve.wording.roles import role_lines
from eigenserve_train.choices import Effort, Scale
from eigenserve_train.config import Settings, settings_from
from eigenserve_train.data.dataset import InMemory
from eigenserve_train.data.given.reading import row_names
from eigenserve_train.execution.workspace import working_beside
from eigenserve_train.pipeline import train

# These parameters have the names of their settings.
_SETTINGS = "graph", "method", "textbook", "scale", "pca", "supervised", "map", "clusters", "effort", "network"
_INPUTS = {"euclidean": "rows", "precomputed": "distances", "affinity": "affinities"}  # by metric


class GraphEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A graph embedding that can place new rows. The parameters are those of `eigenserve train`.

    With `metric="precomputed"`, X is the rows' distances to the training rows, and with "affinity" their edges.
    `method_options` holds a method's own, such as {"alpha": 0.5}. After `fit`, `embedding_` is the exact embedding,
    `model_` is the `Model` behind `transform`, and `save` writes its bundle.
    """

    def __init__(
        self,
        n_components: int | None = None,
        n_neighbors: int | None = None,
        *,
        metric: str = "euclidean",
        graph: str = "knn",
        method: str = "laplacian",
        method_options: dict[str, Any] | None = None,
        textbook: bool = False,
        scale: Scale = "auto",
        pca: int | None = None,
        supervised: bool = False,
        map: bool = False,
        clusters: int | None = None,
        align_to: "str | PathLike[str] | Model | GraphEmbedding | None" = None,
        effort: Effort = "quick",
        network: bool = True,
        engine: EngineChoice = "auto",
        max_error: float = MAX_ERROR,
        false_alarms: float = FALSE_ALARMS,
        ignore: Sequence[str] = (),
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
        gap: str | float | Sequence[str | float] = (),
        schema: str | PathLike[str] | None = None,
        layer: str | None = None,
        fill_missing: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.graph = graph
        self.method = method
        self.method_options = method_options
        self.textbook = textbook
        self.scale = scale
        self.pca = pca
        self.supervised = supervised
        self.map = map
        self.clusters = clusters
        self.align_to = align_to
        self.effort = effort
        self.network = network
        self.engine = engine
        self.max_error = max_error
        self.false_alarms = false_alarms
        self.ignore = ignore
        self.categorical = categorical
        self.numeric = numeric
        self.gap = gap
        self.schema = schema
        self.layer = layer
        self.fill_missing = fill_missing
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, groups: Any = None, edges: Any = None) -> Self:
        """`y` holds classes or measurements for `predict`. They shape the embedding only if it is `supervised`.

        Rows that share a value in `groups` are withheld together, to calibrate error bars and p-values.
        `edges` is as `--edges`: a table of them, by the frame's index or by row number, or a square matrix.
        """
        if groups is not None and np.shape(groups) != np.shape(X)[:1]:
            raise InputError(f"groups must hold one value for each row, not an array of shape {np.shape(groups)}")
        rows = self._validated(X, reset=True)
        settings = self._settings()
        gaps = list(map(text_of, np.array(self.gap, object, ndmin=1)))
        reading = Reading(
            layer=self.layer, ignore=self.ignore, categorical=self.categorical, numeric=self.numeric, gaps=gaps
        )
        by_id = self._given and (isinstance(y, Mapping) or (is_frame(X) and hasattr(y, "iloc") and row_names(y)))
        labels, schema = dict(y) if by_id else _each_rows(y), Path(self.schema) if self.schema else None
        data = InMemory(rows, labels, None, _each_rows(groups), reading, schema, edges)
        with tempfile.TemporaryDirectory() as folder:
            train(data, Path(folder, "model"), settings)
            self.bundle_ = {path.name: path.read_bytes() for path in Path(folder, "model").iterdir()}
        self._open()
        self.embedding_ = self.model_.coordinates
        self._n_features_out = self.model_.dim
        if self._given:
            self.n_features_in_ = self.model_.width
        return self

    def fit_transform(self, X: Any, y: Any = None, **options: Any) -> Array:
        """Where the user gives the graph or the distances, it is `embedding_`."""
        self.fit(X, y, **options)
        return self.embedding_.copy() if self._given or options.get("edges") is not None else self.transform(X)

    @property
    def _given(self) -> bool:
        return self.metric != "euclidean"

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        rows = self.model_.checked(self._validated(X, reset=False), self.fill_missing)
        return self.model_.embed(rows, self.engine, self.max_error, self.false_alarms).embeddings

    def inverse_transform(self, X: Any) -> Any:
        """The typical row at each of these coordinates: an array, or a pandas frame if it was fitted on a frame."""
        check_is_fitted(self)
        typical = self.model_.inverse(X, "embedding")
        return typical.to_frame() if hasattr(self, "feature_names_in_") else typical.rows

    @property
    def columns_(self) -> Any:
        """A pandas frame of what `fit` made of the columns, with a row for those that it treated alike."""
        if not hasattr(self, "model_"):
            raise AttributeError("it is not fitted")
        lines = role_lines((manifest := self.model_.manifest).column_roles, manifest.settings["scale"])
        return frame_of([dict(zip(("role", "columns", "detail"), line, strict=True)) for line in lines], None)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        shown: dict[str, str] = super()._repr_mimebundle_(**options)
        if "text/html" in shown and hasattr(self, "model_") and not self._given:
            shown["text/html"] += self.columns_.to_html(index=False)
        return shown

    def __sklearn_clone__(self) -> Self:
        """A fitted estimator in `align_to` stays fitted."""
        copy: Self = super().__sklearn_clone__()
        copy.align_to = self.align_to
        return copy

    def predict(self, X: Any) -> Array:
        """As `model_.predict`, but an outlier gets a label too, since scikit-learn expects one for each row."""
        return self._prediction(X, "prediction").predicted

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes), in the order of `classes_`."""
        if (probabilities := self._prediction(X, "probabilities").probabilities) is None:
            raise InputError("the label is a measurement, which has no probabilities; model_.predict gives intervals")
        return probabilities

    @property
    def classes_(self) -> Array:
        if (labels := self.model_.catalog.labels) is None or labels.measured:
            raise AttributeError("it was fitted without classes")
        return labels.every()

    def _prediction(self, X: Any, part: Wanted) -> Prediction:
        check_is_fitted(self)
        self.model_.require_labels()
        rows = self.model_.checked(self._validated(X, reset=False), self.fill_missing)
        return cast(Prediction, self.model_.query(rows, [part], false_alarms=0).prediction)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the bundle that `eigenserve serve` and `Model.load` read."""
        check_is_fitted(self)
        with working_beside(Path(path)) as workspace:
            workspace.publish(self._unpack(workspace.fresh("bundle")))

    def _validated(self, X: Any, *, reset: bool) -> Any:
        """Frames and AnnData go on as they are, to be matched by their columns' names."""
        if self._given:
            return X
        if is_frame(X) or is_annotated(X):
            return validate_data(self, X, skip_check_array=True) if reset else X
        least = 2 if reset else 1
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan", ensure_min_samples=least
        )

    def _settings_given(self) -> dict[str, Any]:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        if not (isinstance(self.metric, str) and self.metric in _INPUTS):
            raise InputError(
                f"metric must be one of {', '.join(_INPUTS)}",
                'for cosine use scale="unit", and for any other give its distances with metric="precomputed"',
            )
        options = {name: getattr(self, name) for name in _SETTINGS} | {"input": _INPUTS[self.metric]}
        return options | {"dim": self.n_components, "neighbors": self.n_neighbors, "seed": int(seed)}

    def _settings(self) -> Settings:
        options = self._settings_given()
        if (old := self.align_to) is not None:  # whatever was left at its default is the old model's
            if isinstance(old, GraphEmbedding):
                check_is_fitted(old)
            defaults = GraphEmbedding()._settings_given()
            options = {name: value for name, value in options.items() if value != defaults[name]}
            options["align_to"] = (
                old.model_ if isinstance(old, GraphEmbedding) else old if isinstance(old, Model) else Path(old)
            )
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
        tags.classifier_tags = ClassifierTags()  # for `predict_proba`
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.pairwise = self._given
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _each_rows(y: Any) -> list[Any] | None:
    """None unless `y` is one label for each row."""
    return None if y is None or (labels := np.asarray(y)).ndim != 1 else list(labels)
