"""Heat maps, and the figure that shows them."""
