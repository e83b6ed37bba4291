"""What a file or a folder is, going by its name."""

from pathlib import Path

from mmncd.errors import UserError
from mmncd.files.formats import HEADER_BYTES, image_format

SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "webp", "gif", "bmp", "tif", "tiff"),
    *("heic", "heif", "hif", "avif", "jp2", "j2k", "ppm", "pgm", "pbm", "pnm"),
}
ARCHIVES = {"zip", "tar", "tgz", "gz", "bz2", "xz", "zst", "7z", "rar"}
RAW = {"3fr", "arw", "cr2", "cr3", "crw", "dng", "nef", "nrw", "orf", "pef", "raf", "rw2", "sr2", "srw", "x3f"}
VIDEOS = {"3gp", "asf", "avi", "m2ts", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "mts", "webm", "wmv"}
# These hold no picture, and are passed over without a word. Any other file that is not read is reported.
NOTES = {
    *("csv", "tsv", "txt", "xlsx", "xlsm", "xls", "ods", "json", "jsonl", "yaml", "yml", "xml", "names", "labels"),
    *("data", "cache", "md", "rst", "rtf", "doc", "docx", "html", "htm", "log", "ini", "cfg", "toml", "db", "sqlite"),
    *("xmp", "aae", "thm", "pp3", "dop", "ddb", "tdb", "tfw", "jgw", "md5", "sha256", "lnk", "url"),
    *("py", "ipynb", "r", "sh", "bat", "pt", "pth", "onnx", "safetensors"),
}
# The bins, snapshots and previews of systems, file servers and photo programs. Names with a dot in front are so too.
JUNK = {
    *("__macosx", "__pycache__", "lost+found", "system volume information", "$recycle.bin", "recycler", "found.000"),
    *("network trash folder", "temporary items", "@eadir", "@tmp", "@sharebin", "#recycle", "#snapshot", "~snapshot"),
    *("@recycle", "@recently-snapshot", "@__thumb", "@transcode", "_gsdata_", "deletedfiles"),
}
CONVERT = "convert it to JPEG or PNG"
DICOM = f"it is a DICOM file, so {CONVERT}"
REASONS = (
    dict.fromkeys(ARCHIVES, "it is an archive, so unpack it")
    | dict.fromkeys(RAW, f"it is a camera's raw file, so {CONVERT}")
    | dict.fromkeys(VIDEOS, "it is a video, so save its frames as images")
    | dict.fromkeys(("dcm", "dicom"), DICOM)
)


def suffix_of(name: str) -> str:
    _, dot, suffix = name.lower().rpartition(".")
    return suffix if dot else ""


def has_image_suffix(name: str) -> bool:
    return suffix_of(name) in SUFFIXES


def is_junk(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in JUNK or name.lower().endswith(".lrdata")


def refuse_archive(path: Path) -> None:
    if suffix_of(path.name) in ARCHIVES:
        raise UserError(f"{path} is an archive, so unpack it and give the folder.")


def why_unread(file: Path) -> str | None:
    """For a file with neither an image's suffix nor a note's. None if it is an image, and empty if it is plain text."""
    if (suffix := suffix_of(file.name)) in REASONS:
        return REASONS[suffix]
    try:
        if not file.is_file():  # opening a pipe would wait for ever
            return "it is not a file"
        with file.open("rb") as stream:
            start = stream.read(132)
    except OSError as error:
        return str(error.strerror)
    if start[128:] == b"DICM":
        return DICOM
    # Many cameras' and microscopes' own formats begin as TIFF does, and would give a preview or noise.
    if suffix.isalpha():
        return f"mmncd does not read .{suffix} files, so if it is an image, {CONVERT}"
    if image_format(start[:HEADER_BYTES]):
        return None
    return f"its format is unknown, so if it is an image, {CONVERT}" if b"\0" in start or suffix else ""
