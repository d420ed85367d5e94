"""The methods. A new one is a file with a subclass of `base.Method`, and a line below."""

from pkgutil import resolve_name

from eigenserve_train.methods.base import Method

_HOMES = (
    "laplacian:Laplacian",
    "diffusion:Diffusion",
    "isomap:Isomap",
    "lle:Lle",
    "sde:Sde",
    "tsne:Tsne",
)

METHODS: dict[str, type[Method]] = {kind.name: kind for kind in (resolve_name(f"{__name__}.{home}") for home in _HOMES)}
