"""Questions' pictures. They travel as data URIs, so that a page, a saved folder or a bank needs no other file."""

import base64
import io
import re
from pathlib import Path
from urllib.parse import unquote

from fairbank.core.files import lies_within

PICTURE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff"})
MAX_BYTES = 20 << 20
LONGEST_SIDE = 2000  # pixels
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_ELSEWHERE = re.compile(r"[a-z][a-z\d+.-]+:|//", re.I)  # an address or a network share, but not a drive


def embedded(folder: Path, source: str, exam: Path) -> str | None:
    """The file that an <img> names, byte for byte, so that a question reads the same in every sitting.

    None unless it is a picture within `folder` or `exam`: no other file may find its way into a report.
    """
    from PIL import Image

    if _ELSEWHERE.match(name := unquote(source.partition("?")[0]).strip().replace("\\", "/")):
        return None
    try:
        content = _content(folder / name) if lies_within(folder / name, folder, exam) else b""
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            return _uri(str(image.format).lower(), content)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def redrawn_file(path: Path) -> str | None:
    try:
        return redrawn(_content(path))
    except (OSError, ValueError):
        return None


def redrawn_uri(uri: str) -> str | None:
    kind, _, encoded = uri.partition(";base64,")
    try:
        return redrawn(base64.b64decode(unquote(encoded))) if kind.startswith("data:") else None
    except ValueError:
        return None


def redrawn(content: bytes) -> str | None:
    """The pixels alone: a file's own metadata can hold its name, its author and comments. None if it is no picture."""
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as original:
            kind, image = "jpeg" if original.format == "JPEG" else "png", ImageOps.exif_transpose(original)
            if image.mode.startswith(("I", "F")):  # a scan's 16 bits would be clipped to white
                brightest = image.convert("F").getextrema()[1] or 1
                image = image.convert("F").point(lambda level: level * (255 / brightest))  # type: ignore[operator]
            image = image.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    clean, saved = Image.new("RGB", image.size, "white"), io.BytesIO()
    clean.paste(image, mask=image)
    clean.save(saved, kind, quality=92)
    return _uri(kind, saved.getvalue())


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_BYTES else b""


def _uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
