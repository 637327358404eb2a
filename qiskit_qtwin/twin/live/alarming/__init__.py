"""When an alarm begins and ends, and the record of every one."""
