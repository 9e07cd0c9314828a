"""Where results that can be recomputed are kept between runs."""

import os
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "MTICA_CACHE_DIR"


def cache_dir() -> Path:
    """`$MTICA_CACHE_DIR`, or else the user's cache folder. It may not exist yet."""
    folder = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("mtica")
    return Path(folder).expanduser().absolute()
