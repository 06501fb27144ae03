"""The PI Data Archive, through PI Web API."""
