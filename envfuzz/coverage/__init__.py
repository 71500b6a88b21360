"""Source coverage of the queue, for gcov."""
