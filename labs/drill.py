"""`cst drill` and `make drill`. docs/drills.md is the student's page."""
from drills.command import main

if __name__ == "__main__":
    main()
