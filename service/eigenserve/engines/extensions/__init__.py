"""The forms in which an exact embedding extends to new rows.

Each has `extend(rule, index, queries, nearest)`, which gives `Extended`, and `mapped(matrix, shift)`, which gives the
same extension in another frame. `nearest` is a search that was made already, and spares one that would be the same.
"""

from eigenserve.engines.extensions.barycentric import Barycentric
from eigenserve.engines.extensions.geodesic import Geodesic
from eigenserve.engines.extensions.kernel import Kernel
from eigenserve.engines.extensions.median import Median
from eigenserve.engines.extensions.shifted import Shifted
from eigenserve.engines.extensions.walk import Walk

Extension = Kernel | Barycentric | Geodesic | Median | Walk | Shifted

__all__ = ["Barycentric", "Extension", "Geodesic", "Kernel", "Median", "Shifted", "Walk"]
