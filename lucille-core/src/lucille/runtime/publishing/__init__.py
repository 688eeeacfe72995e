"""The publishers that a running connector is handed. `factory` chooses among them."""
