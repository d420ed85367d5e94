"""What a training run is asked to do."""

from dataclasses import asdict, dataclass, field, fields
from numbers import Integral
from pathlib import Path
from typing import Any, get_args

from eigenserve import Model
from eigenserve.bundle.manifest import read_manifest
from eigenserve.errors import InputError, quoted
from eigenserve.tables.source import Input
from eigenserve_train.choices import Effort, Scale
from eigenserve_train.graphs import GRAPHS, GraphKind
from eigenserve_train.graphs.given import GivenGraph
from eigenserve_train.methods import METHODS
from eigenserve_train.methods.base import Method

DEFAULT_GRAPH, DEFAULT_METHOD = next(iter(GRAPHS)), next(iter(METHODS))

_COUNTS = {"dim": 1, "neighbors": 2, "pca": 1, "clusters": 1, "hidden": 1}  # the least that each may be
_MOST, _LAST_SEED = 2**31 - 1, 2**32 - 1  # what FAISS counts to, and what scikit-learn takes as a seed


@dataclass(frozen=True)
class Settings:
    input: Input = "rows"
    dim: int | None = None  # the method's default, unless `align_to` or `coordinates` decides
    neighbors: int | None = None  # the method's default
    seed: int = 0
    graph: GraphKind = field(default_factory=lambda: GRAPHS[DEFAULT_GRAPH]())
    method: Method = field(default_factory=METHODS[DEFAULT_METHOD])
    textbook: bool = False
    scale: Scale = "auto"
    pca: int | None = None
    supervised: bool = False
    map: bool = True
    clusters: int | None = None  # by default the graph decides
    effort: Effort = "normal"
    network: bool = True
    pretrain: bool = False
    hidden: int | None = None  # the layers' width; by default it follows the effort and the rows
    align_to: Path | Model | None = None
    coordinates: Path | None = None
    coordinates_key: str | None = None  # the entry of obsm, or the array, in that file

    def __post_init__(self) -> None:
        for name, least in _COUNTS.items():
            _whole(name, getattr(self, name), least, _MOST)
        _whole("seed", self.seed, 0, _LAST_SEED)
        _choice("input", self.input, get_args(Input))
        if self.input != "rows" and (self.scale != "auto" or self.pca or self.supervised):
            raise InputError(f"--scale, --pca and --supervised work on columns, which --input {self.input} has not")
        if self.of_graph and asdict(self.method).get("rounds"):
            raise InputError("--rounds matches rows by their distances, which a given graph has not; leave it out")
        _choice("scale", self.scale, get_args(Scale))
        _choice("effort", self.effort, get_args(Effort))
        self.method.check(self.graph, self.dimensions)
        if self.textbook and (self.coordinates or self.method.is_layout):
            raise InputError("--textbook has no meaning for --coordinates or --method tsne; leave it out")
        if self.coordinates_key and not self.coordinates:
            raise InputError("--coordinates-key names an entry in the file of --coordinates; give that too")
        if self.coordinates and (self.align_to or self.method.name != DEFAULT_METHOD):
            raise InputError("--coordinates serves an embedding as it is; leave out --method and --align-to")

    @property
    def dimensions(self) -> int:
        return int(self.dim or self.method.default_dim)

    @property
    def k(self) -> int:
        return int(self.neighbors or self.method.default_neighbors)

    @property
    def of_graph(self) -> bool:
        """Whether the user gives the edges and their weights."""
        return self.input in ("edges", "affinities")

    @property
    def joining(self) -> GraphKind | GivenGraph:
        return GivenGraph(self.graph, self.neighbors is not None) if self.of_graph else self.graph

    def require_distributed(self, *, edges: bool) -> None:
        if edges or self.input != "rows":
            raise InputError("--scheduler covers only rows of columns; run --input and --edges without it")
        if not (self.graph.distributed and self.method.distributed):
            graphs = " or ".join(name for name, kind in GRAPHS.items() if kind.distributed)
            methods = " or ".join(name for name, kind in METHODS.items() if kind.distributed)
            raise InputError(
                f"--scheduler covers --graph {graphs} with --method {methods}; run other choices without it"
            )

    def describe(self) -> dict[str, Any]:
        """The settings as JSON, without the user's paths."""
        plain = {f.name: getattr(self, f.name) for f in fields(self)} | asdict(self.method)
        method = "coordinates" if self.coordinates else self.method.name
        del plain["coordinates"], plain["coordinates_key"]
        plain |= {"graph": self.graph.name, "method": method, "align_to": None}
        return {name: value.item() if hasattr(value, "item") else value for name, value in plain.items()}


def settings_from(options: dict[str, Any]) -> Settings:
    """Settings from the names that `describe` uses. One that is None is the aligned-to model's, or the default."""
    given = {name: value for name, value in options.items() if value is not None}
    if "align_to" in given:
        old = given["align_to"]
        given = (
            _inherited((old.manifest if isinstance(old, Model) else read_manifest(old)).settings, given.get("method"))
            | given
        )
    graph = GRAPHS[_choice("graph", given.pop("graph", DEFAULT_GRAPH), tuple(GRAPHS))]
    method = METHODS[_choice("method", given.pop("method", DEFAULT_METHOD), tuple(METHODS))]
    own = {name: given.pop(name) for name in _names(method) & given.keys()}
    if foreign := given.keys() - _names(Settings):
        raise InputError(
            f"--{min(foreign)} is not an option of --method {method.name}; leave it out or change the method"
        )
    return Settings(graph=graph(), method=method(**own), **given)


def _inherited(old: dict[str, Any], method: str | None) -> dict[str, Any]:
    """An old model's settings. Another method takes neither its method's options nor that method's default."""
    kind, names = METHODS.get(old["method"]), _names(Settings) - {"align_to", "method"}
    if kind and method in (None, kind.name):
        names |= {"method", *_names(kind)}
    elif old["neighbors"] == (kind or Method).default_neighbors:
        names.remove("neighbors")
    return {name: value for name, value in old.items() if name in names and value is not None}


def _names(kind: type[Any]) -> set[str]:
    return {f.name for f in fields(kind)}


def _whole(option: str, value: Any, least: int, most: int) -> None:
    if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"--{option} must be a whole number from {least} to {most:,}, not {value}")


def _choice(option: str, value: str, allowed: tuple[str, ...]) -> str:
    if value not in allowed:
        raise InputError(f"--{option} must be one of {', '.join(allowed)}, not {quoted(value)}")
    return value
