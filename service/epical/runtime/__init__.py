"""The loop that joins a transport, the core and the oracle adapters."""
