"""The worker that plans files and cuts their windows."""
