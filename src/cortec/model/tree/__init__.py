"""Stage 2: one distribution that agrees with those tables, as a junction tree."""
