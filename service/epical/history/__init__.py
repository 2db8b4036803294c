"""What the labelling page searches: events, their revisions and people's answers, in SQLite.

It is a copy. It follows each commit, and the state can restore whatever an oracle was asked about.
"""
