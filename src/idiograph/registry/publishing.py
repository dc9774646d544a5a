"""Logging a trained model and its results to MLflow."""

import logging
import os
import warnings
from collections.abc import Mapping
from importlib.metadata import version as installed
from pathlib import Path
from unittest.mock import patch

import mlflow
from mlflow.entities import RunTag
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from idiograph.methods.default.parameters import Recipe
from idiograph.recognition import identifier
from idiograph.registry import cards, tracking
from idiograph.registry.versions import HEADLINES, Registry
from idiograph.utils.files import PACKAGE

LOADER = "idiograph.operations.pyfunc"
LONGEST_DESCRIPTION = 5000  # the width of its column in MLflow's database
# The model carries this package's code, so these are all that it needs where it is served.
REQUIREMENTS = (
    "lazy-loader",
    "mlflow",
    "numpy",
    "opencv-python-headless",
    "pandas",
    "pi-heif",
    "pillow",
    "pypdfium2",
    "safetensors",
    "scipy",
    "torch",
)

SIGNATURE = ModelSignature(
    inputs=Schema([ColSpec("binary", "page"), ColSpec("binary", "other", required=False)]),
    outputs=Schema([ColSpec("string", "answer")]),
    params=ParamSchema([ParamSpec("task", "string", "identify"), ParamSpec("top", "long", identifier.TOP)]),
)


def log_results(run_id: str, metrics: Mapping[str, float], tags: Mapping[str, str], results: Path) -> None:
    tracking.log_metrics(run_id, metrics)
    tracking.client().log_batch(run_id, tags=[RunTag(*tag) for tag in tags.items()])
    tracking.client().log_artifacts(run_id, str(results))


def publish(
    registry: Registry,
    folder: Path,
    run_id: str,
    recipe: Recipe,
    metrics: Mapping[str, float],
    tags: dict[str, str],
) -> int:
    """Upload the model, and only then make its version, tags and all, in one request."""
    # An input example would be a page of someone's writing; the signature says all that it would.
    warnings.filterwarnings("ignore", ".*An input example was not provided")
    logging.getLogger("mlflow.utils.environment").setLevel(logging.ERROR)  # it misses pip under uv
    experiment = registry.client.get_experiment(registry.client.get_run(run_id).info.experiment_id)
    # Logging a model reads only the process's settings. It is safe here, as a step has a process to itself.
    servers = {"MLFLOW_TRACKING_URI": tracking.tracking_uri(), "MLFLOW_REGISTRY_URI": tracking.registry_uri()}
    with patch.dict(
        os.environ,
        servers,
        MLFLOW_EXPERIMENT_ID=experiment.experiment_id,
        MLFLOW_EXPERIMENT_NAME=experiment.name,
    ):
        logged = Model.log(
            artifact_path=None,
            flavor=mlflow.pyfunc,
            name="model",
            run_id=run_id,
            loader_module=LOADER,
            data_path=str(folder),
            code_paths=[str(PACKAGE)],
            signature=SIGNATURE,
            pip_requirements=list(map(_pinned, (*REQUIREMENTS, *recipe.requirements))),
            params={key: str(value) for key, value in recipe.flat().items()},
            metadata=tags,
            tags=tags,
        )
    with tracking.unless_it_exists():
        registry.client.create_registered_model(registry.name)
    headlines = {name: str(metrics[metric]) for name, metric in HEADLINES.items() if metric in metrics}
    # If only the answer were lost, sending this again would make a second version. A new try looks first.
    with patch.dict(os.environ, servers, MLFLOW_HTTP_REQUEST_MAX_RETRIES="0"):
        made = registry.client.create_model_version(
            registry.name,
            logged.model_uri,
            run_id,
            tags=tags | headlines,
            description=(folder / cards.FILE).read_text("utf-8")[:LONGEST_DESCRIPTION],
            model_id=logged.model_id,
        )
    return int(made.version)


def _pinned(name: str) -> str:
    return f"{name}=={installed(name).partition('+')[0]}"
