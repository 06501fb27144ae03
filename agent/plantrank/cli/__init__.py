"""Commands: parse, call, print. Heavy imports wait inside each command, so that --help is quick."""
