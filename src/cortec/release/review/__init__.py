"""The review page: a release in plain words and charts, for someone who must approve it."""
