"""The worker that draws one plugin's images."""
