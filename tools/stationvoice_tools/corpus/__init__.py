"""Speech corpora: manifests, public layouts, and decoded audio."""
