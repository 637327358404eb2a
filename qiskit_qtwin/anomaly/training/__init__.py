"""Training a detector: crops of the scans, made-up defects, the loop, and calibration."""
