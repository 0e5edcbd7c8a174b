"""Build the wheel and the source archive, and use them as a user would, outside the checkout.

    python .ci/check_package.py [PYTHON]

PYTHON is the interpreter of the clean environments; by default, this one. The git URL installs
the last commit.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TASK = "shapegym/DoorKey-5x5-v0"
COMPARE = f"compare {TASK} --reward mended.yaml --reward potential --seeds 1 --steps 8k --json"
NEEDS_EXTRA = {
    "learn": f"record {TASK}",
    "llm": f"design {TASK} --goal reach",
    "trl": "train shapegym/Sat-v0 --algo grpo --model any",
    "openenv": "serve shapegym/Sat-v0",
    "reasoning": "show shapegym/ReasoningGym-v0",
    "ray": "bench suite.yaml --ray auto",
    "fetch": "show FetchReach-v4",
    "textworld": "show shapegym/TextWorld-v0",
}
UNDER_SPAWN = f"""
import multiprocessing
from shapegym.benchmark import compare

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    found = compare("{TASK}", ["potential"], seeds=2, steps=4096, workers=2, out="spawned")
    assert len(found.results[0].runs) == 2, found.results[0].errors
"""
# Root ignores file modes unless it gives up the right to.
_OBEYING_MODES = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def require(holds: object, problem: str) -> None:
    """Stop the check, unless ``holds``."""
    if not holds:
        sys.exit(f"error: {problem}")


def run(*line: object, cwd: Path = ROOT, code: int = 0, **variables: str) -> tuple[str, str]:
    """What a command printed. It must exit with ``code``."""
    own = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "XDG_", "SHAPEGYM"))}
    words = list(map(str, line))
    done = subprocess.run(words, cwd=cwd, env=own | variables, capture_output=True, text=True)
    told = f"{' '.join(words)} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    require(done.returncode == code, told)
    return done.stdout, done.stderr


def build(scratch: Path) -> Path:
    """The wheel, made from the source archive. Both must hold every tracked file of the package."""
    source = scratch / "source"  # a copy, since setuptools reuses what old builds leave behind
    tracked = [name for name in run("git", "ls-files")[0].splitlines() if (ROOT / name).exists()]
    for name in tracked:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    run(sys.executable, "-m", "build", "--outdir", scratch, source)
    (wheel,), (archive,) = scratch.glob("*.whl"), scratch.glob("*.tar.gz")
    with zipfile.ZipFile(wheel) as zipped, tarfile.open(archive) as tarred:
        in_wheel = set(zipped.namelist())
        in_archive = {name.partition("/")[2] for name in tarred.getnames()}
    package = {name for name in tracked if name.startswith("shapegym/")} | {"shapegym/py.typed"}
    require(package <= in_wheel, f"the wheel lacks {sorted(package - in_wheel)}")
    require(any(name.endswith("LICENSE") for name in in_wheel), "the wheel lacks the licence")
    missing = set(tracked) - in_archive - {".gitignore"}
    require(not missing, f"the source archive lacks {sorted(missing)}")
    print(f"Built {wheel.name} ({wheel.stat().st_size // 1024} kB) and {archive.name}")
    return wheel


class Install:
    """A clean environment with shapegym alone, and an empty folder to work in."""

    def __init__(self, python: str, source: object, place: Path, *options: str) -> None:
        self.venv, self.work, self.home = place / "venv", place / "work", place / "home"
        run(python, "-m", "venv", self.venv)
        run(self.venv / "bin/pip", "install", *options, "-c", ROOT / "constraints.txt", source)
        self.work.mkdir()
        self.home.mkdir()

    def __call__(self, line: str, code: int = 0, program: str = "shapegym") -> tuple[str, str]:
        words = [*_OBEYING_MODES, self.venv / "bin" / program, *line.split()]
        return run(*words, cwd=self.work, code=code, HOME=str(self.home))

    def make_read_only(self) -> None:
        """The home folder too, as in a locked-down container."""
        run("chmod", "-R", "a-w", self.venv, self.home)
        run(*_OBEYING_MODES, "touch", self.venv / "proof", code=1)


def compare_and_audit(shapegym: Install) -> None:
    """The two commands that every user runs."""
    report = json.loads(shapegym(f"audit {TASK} --reward naive --fix mended.yaml --json", 1)[0])
    require(report["verdict"] == "exploitable", f"the audit of naive gave {report['verdict']}")
    results = json.loads(shapegym(COMPARE)[0])["results"]
    require(all(one["gif"] and None not in one["success_rate"] for one in results), str(results))


def check_wheel(python: str, wheel: Path, place: Path) -> Install:
    """From a read-only install, with no extras."""
    shapegym = Install(python, wheel, place)
    shapegym.make_read_only()
    compare_and_audit(shapegym)
    shapegym("check potential --env shapegym/Reach-v0")  # reads a MuJoCo model
    print("The wheel runs compare and audit from a read-only install")
    return shapegym


def check_git_url(python: str, place: Path) -> None:
    """Under spawn, and without the extras."""
    shapegym = Install(python, f"git+{ROOT.as_uri()}", place, "--no-compile")
    compare_and_audit(shapegym)
    (shapegym.work / "under_spawn.py").write_text(UNDER_SPAWN)
    shapegym("under_spawn.py", program="python")
    print("The git URL runs compare and audit, also with spawn as the start method")
    (shapegym.work / "suite.yaml").write_text(f"environments: [{TASK}]")
    for extra, line in NEEDS_EXTRA.items():
        message = shapegym(line, 2)[1]
        require(f'pip install "shapegym[{extra}]"' in message, f"{line} said: {message}")
    print("Each missing extra names its install command")


def seconds_for_help(shapegym: Install) -> float:
    """The median of five. It is shown and not judged, as a shared machine's speed varies."""
    times = []
    for _ in range(5):
        started = time.perf_counter()
        shapegym("--help")
        times.append(time.perf_counter() - started)
    return sorted(times)[2]


def main(python: str) -> None:
    """Run every check, the two installs side by side."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        scratch = Path(folder)
        from_git = pool.submit(check_git_url, python, scratch / "git")
        shapegym = check_wheel(python, build(scratch), scratch / "wheel")
        from_git.result()
        version = run(python, "--version")[0].strip()
        print(f"shapegym --help takes {seconds_for_help(shapegym):.2f} s on {version}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else sys.executable)
