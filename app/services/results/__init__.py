"""Running searches: pages of results, feedback, batches, keywords, and what a public key may see of them."""
