"""Speed, as ratios to other tools in the same run."""
