"""What a search is: its query, its marks, its stored state, and the ranking that is learned from them."""
