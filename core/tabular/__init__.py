"""Reading users' tables: cells, numbers and file paths as people write them."""
