"""Generated scenes, published data sets, and clicks simulated from their truth."""
