"""The sizes past which cvagg refuses work."""

MAX_CLASSES = 10_000
MAX_CLASSES_TO_TUNE = 200
MAX_PREDICTIONS = 500_000_000
MAX_CELLS = 2_000_000_000  # rows x classes of scores, or of multilabel truth
MAX_COUNTS = 100_000_000  # folds (or segments) x classes


def check_limit(size: int, limit: int, what: str, fix: str) -> None:
    """Refuse a size past its limit."""
    if size > limit:
        raise ValueError(f"{size:,} {what} is past cvagg's limit of {limit:,}. {fix}")
