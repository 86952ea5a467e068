"""Finding the best rows without scoring them all."""
