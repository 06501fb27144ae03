"""From a baseline, a measurement and the memory of earlier windows to findings. No I/O."""
