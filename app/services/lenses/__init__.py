"""Named lenses: their versions, their training data, and retraining."""
