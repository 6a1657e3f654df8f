# Installing and packaging. docs/start/install.md describes each goal.

PREFIX ?= /usr/local
DIST ?= build/dist

.PHONY: install uninstall dist deb portable

# Paths reach the scripts through the environment, where spaces and quotes mean nothing.
install uninstall: export CST_PREFIX = $(PREFIX)
install uninstall: export CST_DESTDIR = $(DESTDIR)
dist deb: export CST_DIST = $(DIST)

install: all
	@bash scripts/package/install.sh

uninstall:
	@bash scripts/package/uninstall.sh

dist:
	@bash scripts/package/dist.sh

deb: all
	@bash scripts/package/deb.sh

portable:
	+@$(SUBMAKE) -f mk/build.mk portable
