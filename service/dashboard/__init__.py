"""The web pages, and the thinned series that they draw."""
