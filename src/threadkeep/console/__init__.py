"""What the team's console reads and keeps: the queue, search, the inspector, the overview and the review."""
