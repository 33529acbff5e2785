"""Solvers for convex penalties: Newton steps on a working set, FISTA, and the adapter to CVXPY."""
