"""The machinery behind the suites: seeded generation, trials on a worker, shrinking and diagnosis."""
