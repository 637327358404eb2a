"""The ways in which voxels are stored, which several formats share."""
