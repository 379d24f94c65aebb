"""Report text: sections, sentences, the change vocabulary, masking and the rule labeler."""
