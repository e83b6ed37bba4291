"""What happens around the steps: labelling, checkpoints, progress and refreshing."""
