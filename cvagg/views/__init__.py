"""The face between results and the report layer: it fetches numbers, and hands them on."""

from .files import export_confusion_matrix, notebook_view, page
from .plots import ComparisonPlots, ResultPlots

__all__ = ["ComparisonPlots", "ResultPlots", "export_confusion_matrix", "notebook_view", "page"]
