"""The torch layers, each of which holds a circuit and a readout."""
