"""The words that some settings choose from. The command line lists them even without the `train` extra."""

from typing import Literal

Scale = Literal["auto", "none", "standard", "unit", "correlation", "hellinger", "asinh", "counts"]
Effort = Literal["quick", "normal", "high"]
