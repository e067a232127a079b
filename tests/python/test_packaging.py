"""Each way of installing gives a package that works outside the checkout."""

import os
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.full

# Unoptimized, since this is about what gets packed, and each way compiles the whole library.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
ENVIRONMENT |= {"SKBUILD_CMAKE_BUILD_TYPE": "None", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

USE = """
import hwpmu, importlib.metadata
from hwpmu import *
with counters("page-faults") as c:
    memory = b"x" * (1 << 24)
assert c["page-faults"].value > 0
assert hwpmu.__version__ == importlib.metadata.version("hwpmu")
assert "libhwpmu" not in open("/proc/self/maps").read()
print(hwpmu.__file__)
"""


@pytest.fixture(scope="module")
def install(run, live, tmp_path_factory):
    """Installs into a new folder and tries the package there; gives the folder."""

    def install_and_try(what):
        python = sys.executable
        site = tmp_path_factory.mktemp("site")
        run(python, "-m", "pip", "install", "--target", site, what, env=ENVIRONMENT, timeout=900)
        there = {"cwd": "/", "env": {**ENVIRONMENT, "PYTHONPATH": str(site)}}
        assert run(python, "-c", USE, **there).stdout.startswith(str(site))
        assert "timer" in run(site / "bin/hwpmu", "doctor", **there).stdout
        return site

    return install_and_try


def test_from_git(install, source):
    install(f"git+{source.as_uri()}")


def test_from_a_wheel_built_from_the_source_distribution(install, source, run, tmp_path):
    pytest.importorskip("build")
    run(sys.executable, "-m", "build", "-o", tmp_path, source, env=ENVIRONMENT, timeout=900)
    assert len(list(tmp_path.glob("hwpmu-*.tar.gz"))) == 1
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"hwpmu/py.typed", "hwpmu/_native.pyi"} <= set(names)
    assert [name for name in names if not name.startswith(("hwpmu/", "hwpmu-"))] == []
    install(wheel)


def test_from_the_checkout_with_names_for_python_functions(install, source, run):
    environment = {**ENVIRONMENT, "PYTHONPATH": f"{install(source)}:{Path(__file__).parent}"}
    assert not run(sys.executable, "-m", "framed", "page_faults", env=environment).stderr


def test_all_missing_packages_are_named_in_one_line(source, run, tmp_path):
    options = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("SWIG", "Python")]
    options += ["-DHWPMU_BUILD_PYTHON=ON", "-DHWPMU_WITH_LIBCAP=OFF"]
    no_modules = {**os.environ, "PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    result = run("cmake", "-S", source, "-B", tmp_path, *options, env=no_modules, status=1)
    packages = "libdw-dev liblzma-dev libzstd-dev zlib1g-dev swig python3-dev"
    assert f" sudo apt-get install {packages}\n" in result.stderr
    assert "-DHWPMU_WITH_ZSTD=OFF" in result.stderr
