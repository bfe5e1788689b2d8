"""User sessions, the result cache, jobs and scheduling."""
