"""The index of pictures' details."""
