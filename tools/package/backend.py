"""The PEP 517 backend. It leaves the work to `./dev package`, which brings its own compiler, libraries and Python."""

import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tools.package.metadata import ROOT, metadata, release


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    # The installer's variables are for its own interpreter.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    command = ["bash", str(ROOT / "dev"), "package", "--output", os.path.abspath(wheel_directory)]
    built = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return Path(built.stdout.splitlines()[-1]).name


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: object = None) -> str:
    """Lets an installer find a conflict of versions before the long build."""
    folder = Path(metadata_directory, f"{release()}.dist-info")
    folder.mkdir()
    (folder / "METADATA").write_text(metadata(), encoding="utf-8")
    return folder.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    files = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]
    path = Path(sdist_directory, f"{release()}.tar.gz")
    with tarfile.open(path, "w:gz") as archive, tempfile.NamedTemporaryFile(buffering=0) as description:
        description.write(metadata().encode())
        archive.add(description.name, f"{release()}/PKG-INFO")
        for file in files:
            archive.add(ROOT / file, f"{release()}/{file}")
    return path.name
