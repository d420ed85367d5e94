"""How the search's arrays are stored. Its FAISS indexes are files of their own."""

from eigenserve.bundle.schema.fields import Part, Tensor
from eigenserve.search.regions import Cells

REGIONS = Part(
    "regions",
    Cells,
    "a point lies in the shard with the least offset − 2 point · centre",
    {
        "centres": Tensor("float64", "shards, axes", "of the regions"),
        "offsets": Tensor("float64", "shards", "they even out the regions"),
    },
)
