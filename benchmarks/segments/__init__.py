"""The evaluation of the segment SHAP paper, on Casecast."""
