"""`cst drill` and `make drill`. docs/guides/drills.md is the student's page."""
from drills.command import main

if __name__ == "__main__":
    main()
