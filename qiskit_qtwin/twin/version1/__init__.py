"""The parts of a twin that was saved in format version 1, which must answer as they did."""
