"""Opening a bundle of an earlier format as one of the next, in memory. The folder is never changed."""
