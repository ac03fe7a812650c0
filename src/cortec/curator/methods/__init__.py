"""What to ask of the private table. A method sees only what the gate gives back."""
