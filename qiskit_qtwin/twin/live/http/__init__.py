"""The web server's routes, its API for other programs, and who may call them."""
