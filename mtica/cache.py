"""Where results that can be recomputed are kept between runs."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """`$MTICA_CACHE_DIR`, or else the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("MTICA_CACHE_DIR") or platformdirs.user_cache_dir("mtica"))
