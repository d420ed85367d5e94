import os

import pandas as pd

from support import cli, fit, sheet


def test_a_console_that_lacks_a_character_gets_an_escape(tmp_path):
    """Windows gives a pipe or a file this encoding."""
    fit(pd.DataFrame(sheet(60), columns=list("αβγδεζ")), tmp_path / "model", dim=2)
    whole, narrow = (
        cli("info", tmp_path / "model", env=os.environ | {"PYTHONIOENCODING": encoding}, encoding=encoding).stdout
        for encoding in ("utf-8", "cp1252")
    )
    assert narrow != whole
    assert narrow == whole.encode("cp1252", "backslashreplace").decode("cp1252")
