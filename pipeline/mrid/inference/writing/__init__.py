"""From the decoder's draft to a report that says what the finding heads saw, and says it once."""
