"""Events, answers and state in Kafka, with one transaction for each commit."""
