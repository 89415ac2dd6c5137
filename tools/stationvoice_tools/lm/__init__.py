"""Language models: pseudomorphemes, n-grams, the domain file and its confusion tables."""
