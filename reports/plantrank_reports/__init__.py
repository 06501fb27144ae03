"""The result document and its HTML, email, terminal and metrics forms."""
