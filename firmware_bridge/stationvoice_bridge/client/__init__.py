"""The controller's and the technician's ends of the protocol."""
