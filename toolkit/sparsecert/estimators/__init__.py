"""scikit-learn estimators, and tuning along their paths."""
