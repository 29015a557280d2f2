"""Background jobs: each is a directory and a worker process that outlives the page."""
