"""Finding groups of copies, and dismissing or settling them."""
