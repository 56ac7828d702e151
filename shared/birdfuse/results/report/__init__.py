"""Offline HTML reports, of a run and of a training. Python gathers the data, and the browser draws it."""

from birdfuse.results.report.training import write_training_report
from birdfuse.results.report.writer import REPORT_FILE, ReportWriter

__all__ = ["REPORT_FILE", "ReportWriter", "write_training_report"]
