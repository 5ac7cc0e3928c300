"""The pipelines of bench/peers.py, as each peer declares them. They run in the peers' own environments."""
