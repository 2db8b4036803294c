"""Named labellers, who answer on the labelling page."""
