"""The kinds of model. Each imports its library only when it is asked for, since that takes seconds."""

from dataclasses import dataclass
from pkgutil import resolve_name

from pipeline.models.predictor import Predictor


@dataclass(frozen=True)
class ModelKind:
    title: str
    predictor_path: str
    has_segment_shap: bool

    @property
    def predictor(self) -> type[Predictor]:
        return resolve_name(self.predictor_path)


MODELS = {
    "catboost": ModelKind("CatBoost", "pipeline.models.trees.predictor:TreePredictor", has_segment_shap=False),
    "lstm": ModelKind("LSTM", "pipeline.models.lstm.predictor:LstmPredictor", has_segment_shap=True),
}
