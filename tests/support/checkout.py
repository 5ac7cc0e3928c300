"""Where the repository is, for tests that read its docs, examples or sources."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
