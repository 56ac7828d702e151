"""The Dockerfile's targets, each as a clean virtual environment."""

import os
import re
import shutil
import sys
from pathlib import Path

from tests.deploy.tools import ROOT, run

DOCKERFILE = ROOT / "deploy" / "Dockerfile"
CONTEXTS = {"plugin-source": ROOT / "examples" / "birdfuse-pcen"}
VENV = "/opt/birdfuse"


def instructions(stage):
    """A stage's lines, after those of the stages that it starts from."""
    pattern = rf"^FROM (\S+) AS {stage}\n(.*?)(?=^FROM|\Z)"
    parent, body = re.search(pattern, DOCKERFILE.read_text(), re.MULTILINE | re.DOTALL).groups()
    return ([] if ":" in parent else instructions(parent)) + body.splitlines()


class Images:
    def __init__(self, folder):
        self._folder, self._built = folder, set()

    def programs(self, target):
        """The target's bin folder."""
        if target not in self._built:
            self.build(target)
            self._built.add(target)
        return self._folder / target / "venv" / "bin"

    def build(self, target, extra_flags=""):
        """Follow the COPY and install lines of the stage from which the target takes its packages."""
        source, venv = self._folder / target / "source", self._folder / target / "venv"
        source.mkdir(parents=True)
        run(sys.executable, "-m", "uv", "venv", "--python", sys.executable, venv)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        (stage,) = re.findall(rf"COPY --from=(\S+) {VENV} {VENV}", "\n".join(instructions(target)))
        for line in instructions(stage):
            if line.startswith("COPY "):
                _copy(line.split()[1:], source)
            elif install := re.search(r"^RUN .*\b(uv pip install .*)", line):
                variables = os.environ | {"VIRTUAL_ENV": str(venv), "PATH": path}
                run("sh", "-c", f"{install[1]} {extra_flags}", cwd=source, env=variables)


def _copy(words, source):
    if words[0].startswith("--from="):
        context, names = CONTEXTS[words[0].removeprefix("--from=")], words[1:-1]
    else:
        context, names = ROOT, words[:-1]
        assert {f"!{name}" for name in names} <= set((ROOT / ".dockerignore").read_text().splitlines())
    for name in names:
        if (context / name).is_dir():
            shutil.copytree(context / name, source / words[-1], ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(context / name, source / words[-1])
