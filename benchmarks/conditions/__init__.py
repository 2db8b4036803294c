"""What labelling costs, and whether its promises hold, under the conditions that users have."""
