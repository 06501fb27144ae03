"""The history of an OPC UA server."""
