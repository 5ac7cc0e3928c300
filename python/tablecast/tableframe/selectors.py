"""Column selectors: all of `polars.selectors`."""

from polars.selectors import *  # noqa: F403
