"""What is kept on disk: answers, runs, pinned baselines and episodes. Knows nothing of how they are made."""
