"""Database servers, started on loopback."""
