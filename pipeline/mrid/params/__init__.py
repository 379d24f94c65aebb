"""The typed contents of `params.yaml`, one module per group of blocks."""
