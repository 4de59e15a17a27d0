"""Code that runs in the backend's interpreter. It needs only NumPy and that backend, on Python 3.6 or later."""
