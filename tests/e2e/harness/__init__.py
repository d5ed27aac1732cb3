"""Runs real JVMs and jvmsnoop for the tests. conftest.py has the fixtures that lead here."""
