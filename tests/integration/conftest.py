"""Some comparisons with perf go through the Python package, which is in the build tree."""

import os
import sys
from pathlib import Path

BUILD = Path(os.environ.get("HWPMU_BUILD_DIR", Path(__file__).parents[2] / "build")).resolve()

sys.path.insert(0, str(BUILD / "python"))
