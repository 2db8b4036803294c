"""A stream is proved in periods, each as a pool whose labels are already published."""
