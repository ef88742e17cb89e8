"""Java programs, with their jars from Maven."""

import os
import shutil
from pathlib import Path

from testbed.debezium.processes import Daemon, call
from testbed.installing import PEERS, install_once
from testbed.paths import ROOT
from testbed.project import CommandError

JDK_PACKAGES = ["openjdk=21.0.10", "maven=3.9.16"]
# For a quick start and little memory.
SMALL = ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


def java_environment() -> dict[str, str]:
    """An environment whose PATH has java, javac and mvn."""
    if all(shutil.which(tool) for tool in ("java", "javac", "mvn")):
        return dict(os.environ)
    installers = ("micromamba", "mamba", "conda", f"{ROOT}/build/micromamba/micromamba")
    jdk = PEERS / "jdk"

    def create() -> None:
        installer = next(filter(None, map(shutil.which, installers)), None)
        if not installer:
            raise CommandError("Debezium needs JDK 17 or later and Maven on PATH, or else micromamba")
        channel = ["--override-channels", "--channel=conda-forge"]
        call(installer, "create", "--yes", "--quiet", "--prefix", jdk, *channel, *JDK_PACKAGES)

    install_once(jdk, JDK_PACKAGES, create)
    return os.environ | {"JAVA_HOME": f"{jdk}/lib/jvm", "PATH": f"{jdk}/bin:{os.environ['PATH']}"}


class Java:
    """The jars that a pom names and one compiled class, installed on first use."""

    def __init__(self, name: str, pom: Path, source: Path) -> None:
        folder = PEERS / name
        class_path = ["-cp", f"{folder}:{folder}/*"]
        self.environment = java_environment()
        self.command = ["java", *class_path]

        def install() -> None:
            fetch = ["dependency:copy-dependencies", f"-DoutputDirectory={folder}"]
            call("mvn", "--batch-mode", "--quiet", "--file", pom, *fetch, env=self.environment)
            options = ["--release", "17", "-proc:none", *class_path]
            call("javac", *options, "-d", folder, source, env=self.environment)

        install_once(folder, [pom.read_text(), source.read_text()], install)

    def call(self, *arguments: str | Path) -> str:
        return call(*self.command, *SMALL, *arguments, env=self.environment)

    def start(self, *arguments: str | Path, log: Path) -> Daemon:
        return Daemon(*self.command, *SMALL, *arguments, log=log, env=self.environment)
