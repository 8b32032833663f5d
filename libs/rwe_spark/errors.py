"""The error and the warning that users see, and how a count may appear in them."""

SMALLEST_COUNT = 11
"""Counts of patients or events from 1 to 10 never leave the private tables."""


SYNTHETIC = "SYNTHETIC DATA: these results say nothing of real patients."
SYNTHETIC_FILE = "SYNTHETIC"
"""Lies beside generated claims, and beside their results."""


class RweError(Exception):
    """Says what went wrong, where, and what to do. Its text holds no patient's data."""


def is_small(count: float) -> bool:
    return 0 < count < SMALLEST_COUNT


def safe_count(count: int) -> str:
    return f"fewer than {SMALLEST_COUNT}" if is_small(count) else f"{count:,}"
