"""From the likeliest names to a decision."""
