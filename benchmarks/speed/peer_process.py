"""explainerdashboard on a table of cases. Run by its own environment's Python: python peer_process.py CASES.csv

It gets a small model and loses its two slowest tabs, and its SHAP values are ready before it is timed.
"""

import sys

import pandas as pd
from explainerdashboard import ExplainerDashboard, RegressionExplainer
from sklearn.ensemble import GradientBoostingRegressor
from waitress import create_server

LEARNED_CASES = 5000


def main(file: str) -> None:
    cases = pd.read_csv(file, index_col="case_id")
    truth, texts = cases.pop("prediction"), list(cases.select_dtypes(exclude="number"))
    features = pd.get_dummies(cases, dtype=float).fillna(0)
    model = GradientBoostingRegressor(n_estimators=50, random_state=0)
    model.fit(features.head(LEARNED_CASES), truth.head(LEARNED_CASES))
    explainer = RegressionExplainer(model, features, truth, cats=texts, shap="tree")
    # Beyond 1,000 rows its drop-down lists lose their value under Dash 4, so the row is typed.
    dashboard = ExplainerDashboard(explainer, shap_interaction=False, decision_trees=False, index_dropdown=False)
    server = create_server(dashboard.flask_server(), host="127.0.0.1", port=0, threads=8)
    print(f"Serving http://127.0.0.1:{server.effective_port}", flush=True)
    server.run()


if __name__ == "__main__":
    main(sys.argv[1])
