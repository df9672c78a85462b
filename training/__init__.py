"""Makes the weights of the default model. See README.md here."""
