"""Users' files, split into cells a chunk at a time."""

from eigenserve.tables.discovery import data_files
from eigenserve.tables.source import Reading, Upload
from eigenserve.tables.table import Table

__all__ = ["Reading", "Table", "Upload", "data_files"]
