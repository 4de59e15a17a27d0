"""Which cases do we ask? The only place where oracle and backend meet."""
