"""What every part shares: the plain types, errors, settings, and logs."""
