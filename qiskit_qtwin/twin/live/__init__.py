"""Following readings as they arrive: results, alarms and the web page."""
