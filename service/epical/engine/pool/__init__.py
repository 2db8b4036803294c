"""A file as a pool: the most useful questions first, then a proof, and only then the imputed labels."""
