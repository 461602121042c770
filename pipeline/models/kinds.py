"""The kinds of model."""

from pipeline.models.predictor import ModelName, Predictor


def predictor_type(model: ModelName) -> type[Predictor]:
    """Return a model's class, importing its library only now."""
    if model == "lstm":
        from pipeline.models.lstm import LstmPredictor

        return LstmPredictor
    from pipeline.models.trees.predictor import TreePredictor

    return TreePredictor
