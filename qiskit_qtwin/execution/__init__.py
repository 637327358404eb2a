"""The backend engine: plans, budget, journal, jobs, measurements and their decoding."""
