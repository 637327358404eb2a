"""Between a twin and files: its model file, its training cases, and predictions for a log."""
