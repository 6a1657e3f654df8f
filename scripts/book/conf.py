"""Sphinx's settings for `make book`. The site loads nothing from the network."""

project = "Count, sample, trace"
extensions = ["myst_parser"]
myst_heading_anchors = 3
highlight_language = "none"
# Excerpts of C have a `...` in them, which is not C.
suppress_warnings = ["misc.highlighting_failure"]

# The source is there only so that links to it work.
exclude_patterns = ["tools/**", "scripts/**", "labs/*/**"]

html_theme = "sphinx_rtd_theme"
html_title = project
html_show_copyright = False
html_show_sourcelink = False
html_theme_options = {"navigation_depth": 2}
html_static_path = ["style.css"]
html_css_files = ["style.css"]
