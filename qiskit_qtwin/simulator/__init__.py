"""Circuits compiled to programs, and the exact engines that run them."""
