"""Has the package build compile the runtime, which then ships inside envfuzz/_native."""

import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py


class BuildWithRuntime(build_py):
    def run(self) -> None:
        super().run()
        package = Path("envfuzz" if self.editable_mode else f"{self.build_lib}/envfuzz").resolve()
        # make cannot take a path with a space in it, so it works by way of a link.
        with tempfile.TemporaryDirectory() as scratch:
            (package / "_native").mkdir(exist_ok=True)
            Path(scratch, "native").symlink_to(package / "_native")
            places = [f"OUT={scratch}/native", f"OBJECTS={scratch}/objects"]
            places.append(f"PYCPARSER_PYTHON={sys.executable}")
            subprocess.run(["make", "-s", "-j4", "-C", "runtime", *places], check=True)


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    distclass=NativeDistribution,
    cmdclass={"build_py": BuildWithRuntime, "bdist_wheel": WheelForAnyPython},
)
