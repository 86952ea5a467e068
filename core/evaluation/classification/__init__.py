"""The experiments on labelled classes: UCI tables, small samples and shapes."""
