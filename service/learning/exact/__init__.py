"""Algorithms 1 and 2 of "Active Learning with Oracle Epiphany" (Huang et al., 2016), as printed."""
