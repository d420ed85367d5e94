"""A bundle's `manifest.json`: what it holds, how it was made, and a checksum for each file."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from eigenserve.errors import BundleError

FORMAT_VERSION = 3
MANIFEST, NETWORK, REPORT, TENSORS = "manifest.json", "extender.onnx", "report.html", "arrays.safetensors"


class Manifest(BaseModel, extra="allow"):  # an earlier format's own fields count towards its id
    format_version: int = FORMAT_VERSION
    id: str = ""
    width: int
    dim: int
    rows: int
    distinct_rows: int
    columns: list[str] | None
    id_column: str | None
    label_column: str | None
    group_column: str | None = None
    key: str | None = None  # where the rows were in their file
    layer: str | None = None
    column_roles: list[dict[str, Any]] = []
    file_columns: list[str] | None = None  # all of the first training file's, in its order
    frame: str | None = None  # the first model of the line that this one was aligned to
    settings: dict[str, Any]
    graph: dict[str, Any]
    fidelity: dict[str, Any] = {}
    notes: list[str] = []
    contents: dict[str, Any]
    files: dict[str, str]

    def content_id(self) -> str:
        """A digest of everything that decides an answer. It also guards those parts of the manifest."""
        decisive = self.model_dump(include={"width", "dim", "rows", "columns", "contents", *(self.model_extra or ())})
        decisive["files"] = {name: digest for name, digest in self.files.items() if name != REPORT}
        return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()[:16]

    def frame_id(self) -> str:
        return self.frame or self.settings.get("align_to") or self.id

    def write(self, folder: Path) -> None:
        self.id = self.content_id()
        (folder / MANIFEST).write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        fields = json.loads(path.read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise BundleError(
                f"{path} has format_version {fields['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade eigenserve"
            )
        manifest = Manifest.model_validate(fields)
    except OSError as error:
        raise BundleError(
            f"{folder} is not a bundle: cannot read {MANIFEST} ({error.strerror}); "
            "pass a folder that `eigenserve train` wrote"
        ) from error
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise damaged(path, "it is not a valid manifest") from error
    if manifest.id != manifest.content_id() or any(Path(name).name != name for name in manifest.files):
        raise damaged(path, "it does not match its own id")
    return manifest


def damaged(path: Path, reason: str) -> BundleError:
    return BundleError(f"{path} is damaged: {reason}; copy the bundle again or retrain")
