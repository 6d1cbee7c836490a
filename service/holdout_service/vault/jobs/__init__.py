"""Jobs: a runner runs a submitter's bundle, and its output is scored as any submission is."""
