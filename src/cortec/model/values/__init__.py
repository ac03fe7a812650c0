"""Drawing a number or date inside each row's bin."""
