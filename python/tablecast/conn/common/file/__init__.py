"""What the file connectors share."""
