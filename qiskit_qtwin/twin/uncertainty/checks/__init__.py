"""What the readings alone can show: dead and faulty channels, drift, and a changed structure."""
