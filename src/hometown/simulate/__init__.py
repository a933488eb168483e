"""Made-up populations with known homes, for the demo, training and tests."""
