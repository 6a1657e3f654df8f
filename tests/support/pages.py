"""Inputs with known figures for the pages, and ways to read a page back."""
import gzip


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _message(*fields):
    """Each field is (its number, an integer or bytes)."""
    return b"".join(_varint(tag << 3) + _varint(value) if isinstance(value, int)
                    else _varint(tag << 3 | 2) + _varint(len(value)) + value
                    for tag, value in fields)


def labelled_pprof(rows, kind="samples", unit="count"):
    """A pprof file of rows such as ("main;parse", 12, {"arm": "A"})."""
    strings, functions = {"": 0}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    fields = [(1, _message((1, string(kind)), (2, string(unit))))]
    for stack, value, labels in rows:
        ids = [functions.setdefault(name, len(functions) + 1) for name in stack.split(";")]
        pairs = [_message((1, string(key)), (2, string(text))) for key, text in labels.items()]
        fields.append((2, _message(*((1, each) for each in reversed(ids)), (2, value),
                                   *((3, pair) for pair in pairs))))
    for name, number in functions.items():
        fields.append((4, _message((1, number), (4, _message((1, number))))))
        fields.append((5, _message((1, number), (2, string(name)))))
    return gzip.compress(_message(*fields, *((6, text.encode()) for text in strings)))


def table_rows(page, selector):
    """The text of each cell of each row."""
    return page.js("[...document.querySelectorAll(arguments[0] + ' tbody tr')]"
                   ".map(row => [...row.cells].map(cell => cell.textContent))", selector)
