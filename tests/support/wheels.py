"""Wheels for a requirements.txt, so that no index is asked."""

import io
import zipfile

LOCAL = "--no-index\n--find-links ../lib/wheels\n"


def wheel(name, version, requires=(), files=None):
    """A project file: a wheel whose module, unless `files` say otherwise, has a VERSION."""
    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    files = (files or {f"{name}.py": f"VERSION = '{version}'\ndef main(): print(VERSION)\n"}) | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name}-version = {name}:main\n",
        f"{info}/RECORD": "",
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return {f"lib/wheels/{name}-{version}-py3-none-any.whl": content.getvalue()}
