# One address for each `plantrank serve`: its server.listen.
- targets: ["127.0.0.1:9750"]
