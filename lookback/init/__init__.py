"""`lookback init`: the files that set up a project, and their templates."""
