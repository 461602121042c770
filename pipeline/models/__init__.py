"""Predictors behind one small interface, and what turns their scores into forecasts."""
