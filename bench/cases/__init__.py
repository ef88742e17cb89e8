"""One function for each case of `./dev bench`."""
