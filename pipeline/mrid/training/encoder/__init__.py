"""Training the image encoder and its finding heads on the cohort, as a stand-in for KIA."""
