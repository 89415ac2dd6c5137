"""From written Korean to phones."""
