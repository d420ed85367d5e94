"""What a training run is asked to do."""

from dataclasses import asdict, dataclass, field, fields
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, get_args

from eigenserve.errors import InputError, quoted
from eigenserve_train.data.points import Scale
from eigenserve_train.graphs import GRAPHS, GraphKind
from eigenserve_train.graphs.bmatching import BMatching
from eigenserve_train.graphs.knn import Knn
from eigenserve_train.methods import METHODS, Method
from eigenserve_train.methods.laplacian import Laplacian
from eigenserve_train.methods.sde import MAX_DIM, Sde

Effort = Literal["quick", "normal", "high"]

DEFAULT_DIM = 10


@dataclass(frozen=True)
class Settings:
    dim: int | None = None  # DEFAULT_DIM, unless `align_to` or `coordinates` decides
    neighbors: int = 30
    seed: int = 0
    graph: GraphKind = field(default_factory=Knn)
    method: Method = field(default_factory=Laplacian)
    scale: Scale = "none"
    pca: int | None = None
    effort: Effort = "normal"
    network: bool = True
    pretrain: bool = False
    hidden: int | None = None  # the layers' width; by default it follows the effort and the rows
    align_to: Path | None = None
    coordinates: Path | None = None

    def __post_init__(self) -> None:
        for name, least in (("dim", 1), ("neighbors", 2), ("pca", 1), ("hidden", 1), ("seed", 0)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and least <= int(value) < 2**31):
                raise InputError(f"--{name} must be a whole number from {least} to 2^31 - 1, not {value}")
        _choice("scale", self.scale, get_args(Scale))
        _choice("effort", self.effort, get_args(Effort))
        if isinstance(self.method, Sde):
            if (self.dim or 0) > MAX_DIM:
                raise InputError(f"--method sde gives up to {MAX_DIM} dimensions; lower --dim")
            if self.method.rounds and not isinstance(self.graph, BMatching):
                raise InputError("--rounds alternates SDE with b-matching; add --graph bmatching")
        if self.coordinates and (self.align_to or self.method != Laplacian()):
            raise InputError("--coordinates serves an embedding as it is; leave out --method and --align-to")

    def describe(self) -> dict[str, Any]:
        """The settings as JSON, without the user's paths."""
        plain = {f.name: getattr(self, f.name) for f in fields(self)} | asdict(self.method)
        method = "coordinates" if self.coordinates else self.method.name
        del plain["coordinates"]
        plain |= {"graph": self.graph.name, "method": method, "align_to": None}
        return {name: value.item() if hasattr(value, "item") else value for name, value in plain.items()}


def graph_named(name: str) -> GraphKind:
    return GRAPHS[_choice("graph", name, tuple(GRAPHS))]()


def method_named(name: str, **options: Any) -> Method:
    """The method, with those of its options that are not None."""
    kind = METHODS[_choice("method", name, tuple(METHODS))]
    given = {option: value for option, value in options.items() if value is not None}
    if foreign := sorted(given.keys() - {f.name for f in fields(kind)}):
        raise InputError(f"--{foreign[0]} is not an option of --method {name}; leave it out or change the method")
    return kind(**given)


def _choice(option: str, value: str, allowed: tuple[str, ...]) -> str:
    if value not in allowed:
        raise InputError(f"--{option} must be one of {', '.join(allowed)}, not {quoted(value)}")
    return value
