"""Sources of historian samples. Importing a source's settings loads no driver."""
