"""`python -m hometown`."""

from hometown.cli.main import run

run()
