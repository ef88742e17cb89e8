"""Stories told in data: their format, their judge, and a generator of random ones."""
