"""A simulated fleet, which sends made-up profiles to a real `cst serve`. See ../README.md."""
