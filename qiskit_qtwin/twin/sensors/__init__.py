"""What real sensors add to simulated readings: noise, gain errors, offsets and drift."""
