"""InfluxDB, through InfluxQL over HTTP."""
