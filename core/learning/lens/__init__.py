"""Learning a saved distance from the marks of many searches."""
