"""PCD, the Point Cloud Library's format: ASCII, binary and compressed."""
