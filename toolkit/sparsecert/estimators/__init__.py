"""scikit-learn estimators, tuning along their paths, and their comparison."""
