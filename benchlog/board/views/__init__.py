"""The data of each page, as JSON. The server and the static site both call these."""
