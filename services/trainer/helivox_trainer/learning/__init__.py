"""What one task of a job does: choosing settings, training and scoring."""
