"""Measures Corekeep against the stock authentication path of Open5GS."""
