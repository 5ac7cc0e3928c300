"""Declarations of sources and destinations. The server reads and writes; these only describe."""
