"""The research commands as Python functions, and results that show themselves."""
