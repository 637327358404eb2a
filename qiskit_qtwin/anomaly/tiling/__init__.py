"""Working through a scan a tile at a time: here or on a cluster, and resuming from disk."""
