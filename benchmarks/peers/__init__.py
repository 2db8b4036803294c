"""Other stream active learners, on the paper's task: MNIST, 5 against the rest."""
