"""out/ and its formats: the recording, patches, verdicts, stats.json and timeline.csv."""
