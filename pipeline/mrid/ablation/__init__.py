"""Tables 4, 5 and 6 of the paper (section 6.5), run as DVC experiments."""
