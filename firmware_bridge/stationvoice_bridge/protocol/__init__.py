"""What the messages say: requests, their signing, and the blocks of an update."""
