"""What runs a layer's circuit: the exact kernels, a model of a device's noise, or a backend."""
