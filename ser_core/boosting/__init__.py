"""Iterative feature boosting: subset selection, PCA and SHAP-guided feature elimination."""
