"""The kiosk service: from the microphone to the controller."""
