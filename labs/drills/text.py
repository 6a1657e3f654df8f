"""Text from files that have been through editors, spreadsheets and course systems."""
import charset_normalizer

from drills import DrillError

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or Windows' Western encoding, with any ends of line."""
    # Ids and code do not look like prose, so no reading is ruled out for looking odd.
    text = charset_normalizer.from_bytes(
        data, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False).best()
    if text is None:
        raise DrillError("the file is not text in UTF-8, UTF-16 or Windows-1252")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")
