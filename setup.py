from pathlib import Path
from runpy import run_path

from setuptools import find_packages, setup

# configs/ is mapped into the package, so that an installed mmncd finds `iic/digits` by name.
config_packages = {"mmncd." + ".".join(path.parent.parts) for path in Path("configs").rglob("*.py")}

setup(
    name="mmncd",
    version=run_path("mmncd/__init__.py")["__version__"],
    description="Novel Class Discovery for MMEngine and MMPreTrain",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11,<3.14",  # MMEngine does not import on 3.14
    packages=[*find_packages(include=["mmncd", "mmncd.*"]), "mmncd.configs", *sorted(config_packages)],
    package_dir={"mmncd.configs": "configs"},
    package_data={"": ["page/*", "*.json", "*.yml", "py.typed"]},
    entry_points={"console_scripts": ["mmncd = mmncd.cli:main"]},
    install_requires=[
        "torch>=2.11",
        "torchvision>=0.26",
        "mmengine>=0.10.7,<1",
        "mmcv-lite>=2.2,<2.4",
        "mmpretrain>=1.2,<2",
        "numpy",
        "scipy",
        "scikit-learn>=1.6",
        "flask>=3",
        "filelock>=3.12",
        "huggingface_hub>=1",
        "imagecodecs>=2026.3.6",  # the first to decode fax compression, which scanners use
        "jinja2",
        "matplotlib>=3.6",
        "openpyxl>=3.1",
        "pillow>=11",
        "pillow-heif>=1.8",
        "platformdirs",
        "pyyaml",
        "safetensors",
        "tifffile>=2026.3.3",
        "tqdm",
    ],
    extras_require={
        "deploy": ["onnx", "onnxscript"],
        "timm": ["timm"],
        "dev": [
            "build",
            "hypothesis",
            "mkdocs>=1.6,<2",
            "mkdocstrings[python]>=1",
            "mypy",
            "onnx",
            "onnxruntime",
            "onnxscript",
            "pandas",
            "playwright",
            "pycocotools",
            "pytest",
            "pytest-xdist",
            "ruff",
            "setuptools>=68",
            "tensorboard",
            "timm",
            "types-PyYAML",
        ],
    },
)
