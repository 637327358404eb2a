"""Delimited text, from bytes to rows. ``parser`` puts the steps together."""
