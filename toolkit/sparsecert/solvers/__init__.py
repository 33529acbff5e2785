"""Solvers, and the one door to them: whatever a solver returns is certified before a user sees it."""
