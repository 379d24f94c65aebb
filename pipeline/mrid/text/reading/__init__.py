"""The reader of sentences, beneath both the labeler and temporal reversal."""
