"""The live path in a hall: simulated rooms and scenes, and training the near-speech detector."""
