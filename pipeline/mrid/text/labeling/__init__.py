"""The steps of the rule labeler: words to terms, terms to phrases, and what the cues say of each mention."""
