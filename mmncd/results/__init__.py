"""What `discover` leaves on disk."""
