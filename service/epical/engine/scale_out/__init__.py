"""The core split in two: scorers that share the events topic, and the one learner that steers them."""
