"""The real runtime under seeded faults, on one thread and a simulated clock."""
