"""The life of a query: the events that wait for an oracle, and every move that they can make."""
