"""The licences of the conda-forge packages whose code is in the wheel."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

from tools.package.native import PREFIX

# Compiled into the programs from their headers, so no file in the wheel tells of them.
HEADER_LIBRARIES = {"cli11", "cpp-httplib", "nlohmann_json", "simdjson", "xxhash"}

PREFACE = """\
Tablecast's wheel holds these packages, as conda-forge built them but for debugging data and built-in paths. Their
licences are in the folders beside this file. Each one's recipe, which names its source and patches, is in its
feedstock at https://github.com/conda-forge. The shared libraries are in lib/tablecast/lib, where you may replace them.

The licences of the web console's libraries are in lib/tablecast/web/licenses.txt.

"""


def notices(files: Iterable[Path]) -> dict[str, bytes]:
    """By their paths in a folder of licences."""
    unowned = {str(file.resolve().relative_to(PREFIX.resolve())) for file in files}
    found: dict[str, bytes] = {}
    summary = PREFACE
    for record in sorted(PREFIX.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if package["name"] not in HEADER_LIBRARIES and unowned.isdisjoint(package["files"]):
            continue
        unowned.difference_update(package["files"])
        name, download = package["name"], Path(package["extracted_package_dir"])
        if not download.is_dir():
            sys.exit(f"The licence of {name} was in {download}, which has gone. Delete {PREFIX}, and try again")
        folder = download / "info/licenses"
        texts = {str(file.relative_to(folder)): file for file in folder.rglob("*") if file.is_file()}
        texts |= {Path(file).name: PREFIX / file for file in package["files"] if file.startswith("share/licenses/")}
        found |= {f"{name}/{path}": file.read_bytes() for path, file in texts.items()}
        summary += f"{name} {package['version']} ({package['build']}): {package['license']}\n"
    if unowned:
        sys.exit(f"No package owns {', '.join(sorted(unowned))}, so the licence is unknown")
    return found | {"THIRD-PARTY.txt": summary.encode()}
