"""Starts stock 5G cores, a simulated radio network and Corekeep on loopback addresses."""
