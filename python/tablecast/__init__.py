"""Publish/subscribe for tables."""
