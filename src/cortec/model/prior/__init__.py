"""Public rows, which the fit leans on as far as they agree with the release."""
