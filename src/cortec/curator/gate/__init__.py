"""The one place where exact counts meet noise and the ledger."""
