"""What `import fewclick` offers."""
