"""Model training and patient-wise validation."""
