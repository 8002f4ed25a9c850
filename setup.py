"""Build the package from the metadata in settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
parser = ConfigParser(delimiters=["="])
parser.read_string((ROOT / "settings.ini").read_text(encoding="utf-8"))
cfg = parser["DEFAULT"]
package = cfg["lib_path"]

setup(
    name=cfg["lib_name"],
    version=cfg["version"],
    description=cfg["description"],
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license_expression=cfg["license"],
    python_requires=f">={cfg['min_python']}",
    packages=find_packages(include=[package, f"{package}.*"]),
    package_data={package: ["py.typed", "sample/*", "sample/*/*", "catalogue/*"]},
    include_package_data=False,
    install_requires=cfg["requirements"].split(),
    extras_require={extra: cfg[f"{extra}_requirements"].split() for extra in ("dev", "dask")},
    # With an "nbdev" entry point, the docs would link every name to a site that does not exist.
    entry_points={"console_scripts": [f"{package} = {package}.cli:app"]},
)
