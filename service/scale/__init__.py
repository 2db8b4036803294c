"""Scale-out: scorers that share the events topic, and the one learner that steers them."""
