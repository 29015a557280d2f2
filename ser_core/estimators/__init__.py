"""scikit-learn estimators, the classifier registry, metrics and SHAP values."""
