"""Image decoding to upright sRGB pixels, and fingerprints for finding copies."""
