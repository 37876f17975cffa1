"""Reading zip files without trusting the sizes that they claim."""

import zipfile

from .._runtime.limits import check_memory

_MOST_EXPANSION, _ALWAYS_UNPACKED = 20, 1 << 24  # times its size; bytes


def most_unpacked(size: int) -> int:
    """Models are written without compression. A file that someone has compressed may unpack to this much."""
    return max(_MOST_EXPANSION * size, _ALWAYS_UNPACKED)


def check_unpacked_size(archive: zipfile.ZipFile, size: int) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > most_unpacked(size):
        raise ValueError(f"its {size:,} bytes claim to unpack to {unpacked:,}")
    check_memory(f"loading {archive.filename}", 2 * unpacked)


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile unpacks others without limit
        raise ValueError(f"its {name} is compressed by method {member.compress_type}; expected none or deflate")
    with archive.open(member) as stream:
        return stream.read(member.file_size)
