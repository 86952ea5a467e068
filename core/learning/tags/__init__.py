"""Tags: a search's ranker, calibrated so that it decides on each image and counts those that are left."""
