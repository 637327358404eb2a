"""A reader for each file format of scans."""
