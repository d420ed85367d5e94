"""Users' files, read in chunks as rows of numbers with their ids and labels."""

from eigenserve.tables.discovery import data_files
from eigenserve.tables.source import Reading, Upload
from eigenserve.tables.table import Batch, Table

__all__ = ["Batch", "Reading", "Table", "Upload", "data_files"]
