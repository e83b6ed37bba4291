"""A hook of MkDocs that lays out the site as the repository is, so that one relative link serves both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PATTERNS = ("README.md", "CHANGELOG.md", "LICENSE", "docs/**/*.*", "configs/*/README.md", "configs/stock/*.py")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    of_the_theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path.relative_to(ROOT).as_posix() for pattern in PATTERNS for path in sorted(ROOT.glob(pattern))]
    return Files(
        [*of_the_theme, *(File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths)]
    )
