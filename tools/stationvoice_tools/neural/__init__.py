"""Training the neural scorer. Only this package needs torch."""
