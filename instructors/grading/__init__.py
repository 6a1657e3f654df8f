"""What only an instructor needs of the drills. The rubric itself is labs/drills/rubric.py."""
