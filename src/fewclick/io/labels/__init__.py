"""The files that say which point is what: clicks, classes, picked points and labelled clouds."""
