"""Files, the microphone, resampling and endpointing."""
