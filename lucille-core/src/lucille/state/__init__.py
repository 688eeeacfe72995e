"""What is kept between runs: dead letters and the ledger."""
