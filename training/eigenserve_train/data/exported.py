"""What the input of an exported network must be."""

from typing import Any

from eigenserve import Model


def describe_input(model: Model) -> tuple[str, dict[str, Any]]:
    """In words, and as the ONNX file's metadata. The network takes encoded rows, which a table's own may not be."""
    encoding = model.encoder.encoding
    names = encoding.names(model.schema)
    words = f"Its input is float32 of shape (n, {len(names)}): "
    metadata: dict[str, Any] = {"columns": names if model.columns or encoding.projection else None}
    if encoding.projection:
        words += "the principal axes, not the raw values. Model.load(MODEL).checked(rows).rows computes them."
        return words, metadata
    metadata["fill"] = encoding.fill[encoding.numbers].tolist()
    words += "the raw numbers" + (' in the order of "columns" in its metadata' if model.columns else "")
    if encoding.categories:
        metadata["indicator"] = encoding.indicator
        words += (
            f". A column named COLUMN=value is {encoding.indicator!r} where the row has that value, and 0 elsewhere"
        )
    words += '. It takes no gaps: put the number from "fill" in each.'
    return words + " Model.load(MODEL).checked(rows).rows computes exactly this.", metadata
