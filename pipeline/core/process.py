"""Settings for a process of Casecast's own. A program that imports Casecast keeps its own."""

import atexit
import gc
import os

OBJECTS_BETWEEN_COLLECTIONS = 20_000


def tune() -> None:
    """Call this before numpy is imported, if possible. Child processes inherit its part in the environment."""
    # Our matrices are small, and OpenBLAS's idle threads would spin on the cores that CatBoost needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # At Python's 700, a tenth of a short command goes to searching the libraries' own objects for garbage.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
