"""Bounds on a spec, so that a hostile or runaway one is refused quickly."""

MAX_FILE_BYTES = 128 * 1024
MAX_NESTING = 16
MAX_VALUES = 10_000  # counted with every YAML alias written out
MAX_ALIASES = 100
MAX_EXPRESSION_LENGTH = 2_000
MAX_EXPRESSION_DEPTH = 64  # counted through the spec's own signals
MAX_EXPONENT = 100
