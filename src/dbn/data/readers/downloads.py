"""Fetching a named set's files, once."""

import gzip
import hashlib
import json
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from typing import NamedTuple
from urllib.request import Request, urlopen

from dbn.errors import DBNError
from dbn.registry import project_root

_TIMEOUT_SECONDS = 60


class Origin(NamedTuple):
    """Where a set's gzipped files are published, and the MD5 or SHA-256 sum of each."""

    mirrors: list[str]
    resources: list[tuple[str, str]]
    address: str = ""  # of a single file, where that does not end in its name


def download(name: str, official: Origin, mirror: str | None, checksums: dict[str, str]) -> Path:
    """The folder of the set's unpacked files. Those that are there already are trusted."""
    from filelock import FileLock

    folder_name = name
    if mirror or checksums:  # these may be other data under the same name
        origin = json.dumps([mirror, checksums], sort_keys=True)
        folder_name += f"-{hashlib.sha256(origin.encode()).hexdigest()[:12]}"
    downloads, checksums = project_root() / ".downloads", checksums or dict(official.resources)
    (folder := downloads / folder_name / "raw").mkdir(parents=True, exist_ok=True)
    with FileLock(downloads / f"{folder_name}.lock"):
        for file, checksum in checksums.items():
            if (unpacked := folder / file.removesuffix(".gz")).exists():
                continue
            urls = [address + file for address in ([mirror] if mirror else official.mirrors)]
            urls = urls or [official.address]
            try:
                content = _fetch(urls, checksum)
            except DBNError as error:
                raise DBNError(
                    f"{error} Or fetch {', '.join(checksums)} yourself, unpack them into {folder} "
                    "and run again, or point data.source at a folder that holds them."
                ) from error
            (partial := folder / "partial").write_bytes(content)
            partial.replace(unpacked)  # so that a killed run leaves no half file to be trusted
    return folder


def _fetch(urls: list[str], checksum: str) -> bytes:
    """The unpacked file from the first address that has it intact."""
    from torchvision.datasets.utils import USER_AGENT

    faults = []
    for url in urls:
        try:
            request = Request(url, headers={"User-Agent": USER_AGENT})
            with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                packed = response.read()
            kind = "MD5" if len(checksum) == 32 else "SHA256"
            if (found := hashlib.new(kind, packed, usedforsecurity=False).hexdigest()) == checksum:
                return gzip.decompress(packed)
            faults.append(
                f"The checksum of {url} is wrong: its {kind} is {found}, not {checksum}. Check "
                "the card's mirror and checksums."
            )
        except IncompleteRead:
            faults.append(f"The download of {url} was cut short. Run again.")
        except (OSError, HTTPException, EOFError, ValueError) as error:
            faults.append(f"Could not get {url} ({error}). Check the address and the network.")
    raise DBNError(" ".join(faults))
