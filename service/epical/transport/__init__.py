"""Where events come from and where effects become durable: files and SQLite, or Kafka."""
