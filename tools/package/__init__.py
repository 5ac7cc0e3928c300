"""Makes the wheel: `./dev package`."""
