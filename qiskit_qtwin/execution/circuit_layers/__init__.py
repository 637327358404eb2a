"""Any parameterised circuit on a backend: its measurement settings and their decoding."""
