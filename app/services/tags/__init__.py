"""Tags: defining them, deciding on images, and choosing what to ask about."""
