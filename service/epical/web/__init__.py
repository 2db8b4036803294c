"""The labelling page and its JSON API."""
