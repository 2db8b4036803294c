"""The core: scorer, learner, query life cycle, shelf and routing. No I/O and no clock."""
