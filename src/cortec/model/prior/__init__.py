"""Using public rows (a prior) in the fit, as far as they agree with the release."""
