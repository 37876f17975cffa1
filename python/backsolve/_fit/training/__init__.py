"""Training one model on given rows."""
