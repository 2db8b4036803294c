"""Several votes a query, from workers of unknown reliability."""
