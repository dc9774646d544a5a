"""Settings that libraries read from the environment when they are first imported."""

import os
from functools import cache

from idiograph.utils import memory
from idiograph.utils.progress import show_log

FIXED = {
    # Handwriting is sensitive, so no library may phone home.
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # Standard output is for answers.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# oneDNN would keep a plan for each of a thousand sizes of page, and grow by some 0.4 GB.
PLAN_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "256", "LRU_CACHE_CAPACITY": "256"}
DEFAULTS = {
    **PLAN_CACHES,
    # Idle threads spin, which starves whatever else wants the cores. The heavy algebra all runs in torch.
    "OPENBLAS_NUM_THREADS": "1",
    "GOMP_SPINCOUNT": "10000",
    # MLflow's own default keeps a command waiting for four minutes on a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4",
}


@cache
def prepare() -> None:
    """Set the process up for Idiograph's work. Every way in calls this first, and no import does."""
    os.environ.update({name: value for name, value in DEFAULTS.items() if name not in os.environ} | FIXED)
    memory.reuse_freed_arrays()
    show_log()
