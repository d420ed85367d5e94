"""The methods. A new one is a file with a frozen settings class, and a name in the union below."""

from typing import get_args

from eigenserve_train.methods.diffusion import Diffusion
from eigenserve_train.methods.isomap import Isomap
from eigenserve_train.methods.laplacian import Laplacian
from eigenserve_train.methods.lle import Lle
from eigenserve_train.methods.sde import Sde

Method = Laplacian | Diffusion | Isomap | Lle | Sde

METHODS: dict[str, type[Method]] = {kind.name: kind for kind in get_args(Method)}
