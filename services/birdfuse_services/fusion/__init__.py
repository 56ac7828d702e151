"""The worker that scores images, detects birds and writes a job's results."""
