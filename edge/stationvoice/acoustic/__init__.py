"""From samples to scores of tied triphone states."""
