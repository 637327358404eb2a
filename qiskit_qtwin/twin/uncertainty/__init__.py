"""How far a prediction can be trusted: intervals, faulty channels and change."""
