"""Tables, figures and a page from finished runs."""

from pf_lightning.report.output import write_report

__all__ = ["write_report"]
