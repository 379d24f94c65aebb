"""Not in the paper: heads on the image encoder that predict each finding, and all that builds on their states."""
