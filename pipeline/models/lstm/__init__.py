"""An LSTM behind the Predictor interface. Importing this package imports torch."""

from pipeline.models.lstm.predictor import LstmPredictor

__all__ = ["LstmPredictor"]
