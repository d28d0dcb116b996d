"""A throwaway PostgreSQL cluster, and Corekeep deployments on it."""
