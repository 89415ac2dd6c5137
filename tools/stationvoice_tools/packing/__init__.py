"""From a trained model and a station list to a bundle."""
