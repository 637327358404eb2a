"""Readings from an MQTT broker, and results to one."""
