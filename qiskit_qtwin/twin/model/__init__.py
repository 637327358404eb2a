"""The map from readings to a field: its reduction, its networks and their training."""
