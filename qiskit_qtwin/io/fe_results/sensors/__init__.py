"""Sensors on a structure: the list that describes them, and what they read in FE results."""
