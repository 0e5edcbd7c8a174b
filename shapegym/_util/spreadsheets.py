"""Keep users' text as text in a CSV file."""


def as_cell(text: str) -> str:
    """A spreadsheet runs a cell that begins as a formula does, unless an apostrophe comes first."""
    return f"'{text}" if text.lstrip()[:1] in ("=", "+", "-", "@") else text
