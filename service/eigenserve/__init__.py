"""Place new rows in a fitted graph embedding."""

from eigenserve.errors import EigenserveError
from eigenserve.model import Model

__all__ = ["EigenserveError", "Model"]
