"""Checking any solver against the reference formulations."""

from sparsecert.crosscheck.battery import battery
from sparsecert.crosscheck.judge import crosscheck
from sparsecert.crosscheck.report import Check, Report

__all__ = ["Check", "Report", "battery", "crosscheck"]
