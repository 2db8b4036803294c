"""From a message to an event and its sparse vector."""
