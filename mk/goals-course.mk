# For those who teach. instructors/README.md describes each goal.

BOOK ?= build/book

.PHONY: book student-bundle room-check

book: export CST_BOOK = $(BOOK)
book:
	@bash scripts/book/build.sh

student-bundle: export CST_DIST = $(DIST)
student-bundle:
	@bash scripts/package/dist.sh --students

# For example: make room-check ROOM_FLAGS='--hosts room.txt'
room-check: tools
	@$(PYTHON) -B instructors/check_room.py $(ROOM_FLAGS)
