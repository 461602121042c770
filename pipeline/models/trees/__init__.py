"""CatBoost behind the Predictor interface. Its modules import catboost."""
