"""The model as MLflow loads it. Pages arrive as bytes, so a served model never opens a caller's path."""

import json
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.exceptions import MlflowException

from idiograph.datasets import withdrawals
from idiograph.inference import answers
from idiograph.methods.registry import load_parts
from idiograph.recognition.model import Model
from idiograph.registry.versions import Registry
from idiograph.utils import environment


class Pyfunc:
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any]) -> pd.DataFrame:
        """Return, for each row, the line that the command of the same name prints with `--json`."""
        task, pages = params["task"], model_input["page"].map(bytes)
        if task == "identify":
            lines = answers.identify(self.model, pages, top=params["top"])
        elif task == "verify" and "other" in model_input and model_input["other"].notna().all():
            lines = answers.verify(self.model, zip(pages, model_input["other"].map(bytes), strict=True))
        elif task == "hands":
            lines = (answer for answer, *_ in answers.hands(self.model, pages))
        elif task == "embed":
            lines = answers.embed(self.model, pages)
        elif task == "score":
            lines = answers.score(self.model, pages)
        else:
            raise MlflowException.invalid_parameter_value(
                "`task` is identify, hands, embed, score, or verify with a column `other`"
            )
        return pd.DataFrame({"answer": [json.dumps(line) for line in lines]}, index=model_input.index)


def _load_pyfunc(data_path: str) -> Pyfunc:
    environment.prepare()
    model = load_parts(Path(data_path))
    if mlflow.is_tracking_uri_set():  # without a registry, nothing can tell it who was withdrawn
        registry = Registry.of_model(mlflow.MlflowClient(), Path(data_path))
        model = withdrawals.enforced(model, registry.withdrawn())
    return Pyfunc(model)
