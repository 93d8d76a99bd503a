"""`python -m fewclick`."""

from fewclick.cli import main

main()
