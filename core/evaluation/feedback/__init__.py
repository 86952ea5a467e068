"""The benchmark of feedback and lenses on labelled pictures."""
