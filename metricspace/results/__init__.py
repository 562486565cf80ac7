"""What algorithms return."""
