"""A reader for each format of FE results; ``detection`` picks the right one."""
