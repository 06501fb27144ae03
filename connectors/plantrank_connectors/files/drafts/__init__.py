"""From a grid to samples: a draft first, finished once the source's other files have been seen."""
