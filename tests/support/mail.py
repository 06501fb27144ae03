"""An SMTP server, started on loopback."""
