"""The simulators in plain torch: readable references for the kernels, which run on any device."""
