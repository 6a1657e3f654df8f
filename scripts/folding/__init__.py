"""The readers behind foldstacks.py.

Each format's module has SIGNATURE, which matches a line typical of it, and fold(blocks, options),
which gives a Profile or raises InputError. All text is bytes: symbols need not be UTF-8.
"""
