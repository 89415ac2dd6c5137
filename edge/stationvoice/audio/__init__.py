"""Audio input: files, live capture, channels, resampling and the noise tracker."""
