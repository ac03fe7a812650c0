"""Private discovery: drafting a schema from noisy counts that are charged to the ledger."""
