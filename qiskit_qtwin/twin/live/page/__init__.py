"""What the server works out for the web page, whose own files are in ``web``."""
