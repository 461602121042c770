"""TrainedModel and ForecastSet: how they are made, and the one module that knows their files."""
