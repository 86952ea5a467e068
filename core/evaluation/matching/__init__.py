"""The template matching experiments: stereo and tracking."""
