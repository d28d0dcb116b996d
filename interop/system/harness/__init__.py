"""Deployments, servers and phones for tests of the whole program."""
