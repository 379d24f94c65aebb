"""The run report: one HTML page, and the paper's tables with this run in them."""
