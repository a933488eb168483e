"""What every estimator shares: errors, distances, tables, model files, scores and the engine."""
