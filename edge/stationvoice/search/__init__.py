"""From state scores to the likeliest names."""
