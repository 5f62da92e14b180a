"""Reading what a message means."""
