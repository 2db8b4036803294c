"""From events to the views that models read."""
