"""The publishers that a running connector is handed. `choice` says which."""
