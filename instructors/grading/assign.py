"""A student's seed depends on the course's secret, the round and that student's id alone."""
import hmac
import json
import os
import secrets
from pathlib import Path

from drills import DrillError
from drills.seeds import graded_seed

LEAST_SECRET = 12


def write_secret(path: Path) -> None:
    if path.exists():
        raise DrillError(f"{path} exists, and is kept: a new secret would change every seed")
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        print(secrets.token_hex(16), file=file)


def read_secret(path: Path) -> str:
    if not path.exists():
        raise DrillError(f"there is no {path}. For a new course: grade.py secret {path}")
    # Not drills.text: random characters can mislead its statistics, which would change every seed.
    data = path.read_bytes()
    secret = data.decode(json.detect_encoding(data), "replace").strip()
    if len(secret) < LEAST_SECRET:
        raise DrillError(f"the secret in {path} has fewer than {LEAST_SECRET} characters")
    return secret


def seed_for(secret: str, round_number: int, student_key: str) -> str:
    digest = hmac.digest(secret.encode(), f"{round_number}/{student_key}".encode(), "sha256")
    return graded_seed(10**9 + int.from_bytes(digest, "big") % (9 * 10**9))
