"""Complexity-penalized selection: greedy search, and branch and bound."""
