"""The tests and checks.

`nox` runs the quick ones, which need only Python. `nox -t rest` runs the others. `nox -l` lists them all, and
`nox -s "tests(core)" -- -k retry` runs part of one.
"""

import json
import os
import re
import shutil
import tomllib
from pathlib import Path

import nox

nox.needs_version = ">=2026.10.20"
nox.options.default_venv_backend = "uv"
# The tests start thousands of processes, which must not each compile their imports anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

ROOT = Path(__file__).parent
WHEELS = ROOT / "dist"
OUTCOMES = ROOT / "build" / "outcomes"
BYTECODE = ROOT / "build" / "bytecode"
CONSTRAINTS = ROOT / "constraints.txt"
INSTALLING = "tests/test_installing.py"
EXCLUDES = ROOT / ".ci" / "excludes.txt"
FOLDERS = {
    path.parent.name: path.parent
    for pattern in ("lucille-*/pyproject.toml", "lucille-plugins/*/pyproject.toml")
    for path in sorted(ROOT.glob(pattern))
}

OLDEST_PYTHON = "3.11"
NEWEST_PYTHON = "3.14"  # PyStemmer has no wheel for 3.15 yet.
NEEDS_TORCH = ["lucille-embeddings"]
LIGHT = ["lucille-core", "lucille-llm", "lucille-parquet", "lucille-prometheus", "lucille-sql", "lucille-xml"]
"""The distributions that are also tested with the lowest versions that they allow."""
TOOLS = {
    ".ci/install-programs": ["py-rattler"],
    "wheels": ["hatchling>=1.27"],
    "lint": ["ruff==0.17.*"],
    "types": ["mypy==2.5.*", "import-linter>=2.18,<3"],
    "project": ["grimp", "uv"],
    "release": ["twine>=6"],
    "benchmark": ["numpy", "psutil", "tantivy"],
}
# Starting the builder takes longer than a build, so one process does them all.
BUILD_WHEELS = """
import os, sys
from hatchling.build import build_wheel

for folder in sys.argv[2:]:
    os.chdir(folder)
    build_wheel(sys.argv[1])
"""


# What the distributions require


def pyproject(name: str) -> dict:
    return tomllib.loads((FOLDERS[name] / "pyproject.toml").read_text(encoding="utf-8"))


def group(name: str, which: str) -> list[str]:
    return pyproject(name).get("dependency-groups", {}).get(which, [])


def name_and_extras(requirement: str) -> tuple[str, list[str]]:
    name, extras = re.match(r"([\w.-]+)(?:\[(.*?)\])?", requirement).groups("")
    return name, re.findall(r"[\w.-]+", extras)


def requirements_of(name: str, extras: list[str]) -> list[str]:
    project = pyproject(name)["project"]
    requirements = list(project["dependencies"])
    for extra in extras:
        requirements += project["optional-dependencies"][extra]
    return requirements


def from_wheels(*requirements: str) -> list[str]:
    """The requirements, with ours and all of ours that they need as built wheels, since no index has them."""
    resolved = []
    waiting = list(requirements)
    while waiting:
        requirement = waiting.pop()
        name, extras = name_and_extras(requirement)
        if name in FOLDERS:
            (wheel,) = WHEELS.glob(f"{name.replace('-', '_')}-*.whl")
            brackets = f"[{','.join(extras)}]" if extras else ""
            requirement = f"{name}{brackets} @ {wheel.as_uri()}"
        if requirement in resolved:
            continue
        resolved.append(requirement)
        if name in FOLDERS:
            waiting += [each for each in requirements_of(name, extras) if each.startswith("lucille-")]
    return resolved


def without_ours(requirements: list[str]) -> list[str]:
    return [each for each in requirements if name_and_extras(each)[0] not in FOLDERS]


# Making environments


def install(session: nox.Session, *requirements: str) -> None:
    """Installs the pinned versions. A package that has no pin yet gets its newest version."""
    session.install("--constraints", str(CONSTRAINTS), "--excludes", str(EXCLUDES), *from_wheels(*requirements))


def use_conda_python(session: nox.Session, *packages: str) -> None:
    """Remakes the session's environment on top of conda-forge's packages, which are kept for later runs."""
    prefix = (session.cache_dir / re.sub(r"\W", "-", " ".join(packages))).absolute()
    marker = prefix / ".installed"
    if not marker.exists():
        shutil.rmtree(prefix, ignore_errors=True)
        options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix", prefix]
        session.run_install("micromamba", "create", *options, *packages, external=True)
        marker.touch()
    options = ["--quiet", "--clear", "--system-site-packages", "--python", prefix / "bin/python"]
    session.run_install(nox.virtualenv.UV, "venv", *options, session.virtualenv.location, external=True)


def share_bytecode(session: nox.Session, versions: str = "pinned") -> None:
    """Lets the environments that have the same versions compile each library once, and not once each.

    Python keeps bytecode under its prefix by the source's path, so each environment's place there links to one folder.
    uv gives them all the same files. Bytecode that was made from another file is never used, but made anew.
    """
    for libraries in Path(session.virtualenv.location).resolve().glob("lib/python*/site-packages"):
        link = BYTECODE / libraries.relative_to(libraries.anchor)
        link.parent.mkdir(parents=True, exist_ok=True)
        (BYTECODE / versions).mkdir(exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(BYTECODE / versions)
        session.env["PYTHONPYCACHEPREFIX"] = str(BYTECODE)


def install_for_tests(session: nox.Session, name: str) -> None:
    if name not in NEEDS_TORCH:  # torch comes with its bytecode.
        share_bytecode(session)
    install(session, name, "lucille-testing", *group(name, "test"))


def install_everything(session: nox.Session) -> None:
    install(session, *FOLDERS, *TOOLS["project"])
    share_bytecode(session)


def check_alone(session: nox.Session, name: str) -> None:
    """Installs a distribution without what its tests need, and checks that its components load."""
    if name not in NEEDS_TORCH:
        share_bytecode(session)
    install(session, name)
    session.run("python", ROOT / "tests" / "load_entry_points.py")


def run_pytest(session: nox.Session, name: str, *options: str) -> None:
    session.chdir(FOLDERS[name])
    # The core's tests take as long as all others together. Arguments are for picking a few, or for a debugger.
    workers = ["--numprocesses=logical", "--maxprocesses=8"] if name == "lucille-core" and not session.posargs else []
    session.run("pytest", "-q", *workers, *options, *session.posargs)


def for_each(names: list[str]):
    return nox.parametrize("name", names, ids=[name.removeprefix("lucille-") for name in names])


@nox.session
def wheels(session: nox.Session) -> None:
    """Builds every distribution."""
    shutil.rmtree(WHEELS, ignore_errors=True)
    shutil.rmtree(BYTECODE, ignore_errors=True)
    install(session, *TOOLS["wheels"])
    session.run("python", "-c", BUILD_WHEELS, WHEELS, *FOLDERS.values(), log=False)


# The quick sessions, which need only Python. The long ones come first, so that no core is idle at the end.


@nox.session(requires=["wheels"], allow_parallel=True)
def project(session: nox.Session) -> None:
    """Tests what spans the distributions, with all of them installed: the docs, the README and the catalogue."""
    install_everything(session)
    session.run("pytest", "-q", "tests", f"--ignore={INSTALLING}", *session.posargs)


@nox.session(requires=["wheels"], allow_parallel=True)
@for_each([name for name in FOLDERS if name not in NEEDS_TORCH])
def quick(session: nox.Session, name: str) -> None:
    """Runs those of a distribution's tests that need only Python, on its wheel, in an environment of its own."""
    record = OUTCOMES / f"{name}.json"
    record.unlink(missing_ok=True)
    install_for_tests(session, name)
    if session.posargs:
        run_pytest(session, name, "--no-servers")
    else:
        run_pytest(session, name, "--no-servers", f"--write-outcomes={record}")


@nox.session(allow_parallel=True)
def lint(session: nox.Session) -> None:
    """Runs ruff."""
    install(session, *TOOLS["lint"])
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session(venv_backend="none", name="left-out")
def left_out(session: nox.Session) -> None:
    """Says what the quick sessions have left out."""
    lines = ["Left out:"]
    for name in FOLDERS:
        record = OUTCOMES / f"{name}.json"
        if name in NEEDS_TORCH:
            lines.append(f"  {name}: all tests, which need torch and a model")
        elif record.exists() and (counts := json.loads(record.read_text())["left_out"]):
            lines.append(f"  {name}: " + ", ".join(f"{count} that need {what}" for what, count in counts.items()))
    lines.append(f"  {INSTALLING}: all tests, which need a package index")
    lines.append("  mypy, the import rules, the release build, the lowest versions and the newest Python")
    lines.append("To run the rest: .venv/bin/nox -j auto -t rest (.ci/run installs the programs that it needs)")
    session.log("\n".join(lines))


# The rest


def current_quick_record(name: str) -> Path | None:
    """What `quick` recorded, unless code or a requirement has changed since."""
    record = OUTCOMES / f"{name}.json"
    if not record.exists():
        return None
    files = [CONSTRAINTS]
    for folder in FOLDERS.values():
        files += [folder / "pyproject.toml", *folder.glob("src/**/*.py"), *folder.glob("tests/**/*.py")]
    last_change = max(file.stat().st_mtime for file in files)
    return record if record.stat().st_mtime > last_change else None


# This one is the longest, so it starts first.
@nox.session(default=False, tags=["rest"], requires=["wheels"], allow_parallel=True)
def newest(session: nox.Session) -> None:
    """Tests the core on the newest Python, with a new interpreter for every `lucille` command."""
    use_conda_python(session, f"python={NEWEST_PYTHON}")
    install_for_tests(session, "lucille-core")
    run_pytest(session, "lucille-core", "--no-servers", "--no-fork")


@nox.session(default=False, tags=["rest"], requires=["wheels"], allow_parallel=True)
def installing(session: nox.Session) -> None:
    """Follows the manual's install commands and plugin tutorials, which ask a package index."""
    install_everything(session)
    session.run("pytest", "-q", INSTALLING, *session.posargs)


@nox.session(default=False, tags=["rest"], requires=["wheels"], allow_parallel=True)
@for_each(list(FOLDERS))
def tests(session: nox.Session, name: str) -> None:
    """Runs all of a distribution's tests, with real servers. Those that `quick` has just passed are not run again."""
    if name in NEEDS_TORCH:
        use_conda_python(session, "python=3.13", "pytorch-cpu")
    check_alone(session, name)
    options = []
    if not session.posargs and (record := current_quick_record(name)):
        if json.loads(record.read_text())["complete"]:
            session.log("quick has passed all of its tests.")
            return
        options.append(f"--skip-passed={record}")
    install_for_tests(session, name)
    run_pytest(session, name, *options)


@nox.session(default=False, tags=["rest"], requires=["wheels"], allow_parallel=True)
@for_each(LIGHT)
def lowest(session: nox.Session, name: str) -> None:
    """Runs the quick tests with the lowest version of each dependency that a distribution allows."""
    share_bytecode(session, "lowest")
    extras = list(pyproject(name)["project"].get("optional-dependencies", {}))
    ours = from_wheels(name)
    direct = requirements_of(name, extras)
    for each in ours:
        direct += requirements_of(*name_and_extras(each))
    session.install("--resolution", "lowest-direct", *ours, *without_ours(direct))

    # The tests' own requirements must not raise any of those versions.
    floors = Path(session.virtualenv.location) / "floors.txt"
    frozen = session.run(nox.virtualenv.UV, "pip", "freeze", "--quiet", silent=True, external=True)
    floors.write_text("\n".join(without_ours(frozen.splitlines())))
    session.install("--constraints", str(floors), *from_wheels("lucille-testing", *group(name, "test")))
    # The tests of the lanes are long, and try the standard library far more than any dependency.
    left_out = ["--ignore=tests/runtime"] if name == "lucille-core" else []
    run_pytest(session, name, "--no-servers", *left_out)


@nox.session(default=False, tags=["rest"], requires=["wheels"], allow_parallel=True)
def types(session: nox.Session) -> None:
    """Runs mypy on the source, and holds it to the import rules."""
    stubs = [each for name in FOLDERS for each in group(name, "types")]
    install(session, *FOLDERS, *TOOLS["types"], *stubs)
    session.run("mypy", *(folder / "src" for folder in FOLDERS.values()))
    session.run("lint-imports", "--no-cache")


@nox.session(default=False, tags=["rest"], allow_parallel=True)
def release(session: nox.Session) -> None:
    """Builds an sdist of every distribution and a wheel from that sdist, in build/release/, and checks them."""
    install(session, *TOOLS["release"])
    out = ROOT / "build" / "release"
    shutil.rmtree(out, ignore_errors=True)
    for folder in FOLDERS.values():
        session.run(nox.virtualenv.UV, "build", "--quiet", "--out-dir", out, folder, external=True)
    session.run("twine", "check", "--strict", *sorted(out.glob("lucille*")), silent=True)
    session.run("python", ROOT / "tests" / "check_release.py", out, *FOLDERS.values())


# Sessions that run only when they are named


@nox.session(default=False, venv_backend="none")
def constraints(session: nox.Session) -> None:
    """Pins all that the sessions install at its newest version, in constraints.txt."""
    requirements = ["nox[uv]", *(each for tools in TOOLS.values() for each in tools)]
    for name in FOLDERS:
        extras = list(pyproject(name)["project"].get("optional-dependencies", {}))
        requirements += [*requirements_of(name, extras), *group(name, "test"), *group(name, "types")]
    wanted = session.cache_dir / "requirements.in"
    wanted.write_text("\n".join(without_ours(requirements)))
    options = ["--quiet", "--universal", "--python-version", OLDEST_PYTHON, "--no-header", "--no-annotate"]
    pins = session.run(nox.virtualenv.UV, "pip", "compile", *options, "--excludes", str(EXCLUDES), wanted, silent=True)
    lines = [line for line in pins.splitlines() if re.match(r"[\w.-]+==", line)]
    header = "# The versions that the tests run with. `nox -s constraints` writes this file."
    CONSTRAINTS.write_text("\n".join([header, *lines]) + "\n", encoding="utf-8")


@nox.session(default=False, requires=["wheels"], name="weaviate-server")
def weaviate_server(session: nox.Session) -> None:
    """Tests lucille-weaviate against the real server. It needs Go to build that, and root on Linux to isolate it."""
    install_for_tests(session, "lucille-weaviate")
    session.run("python", "-m", "lucille_testing.servers.weaviate")
    session.chdir(FOLDERS["lucille-weaviate"])
    # The server listens on every interface, so it gets a network that has none but loopback.
    isolated = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    session.run(*isolated, "pytest", "-q", "--slow", *session.posargs, external=True, env={"CI": "true"})


@nox.session(default=False, requires=["wheels"])
def reference(session: nox.Session) -> None:
    """Writes docs/reference/ from the components' classes."""
    install(session, *FOLDERS)
    session.run("python", "docs/generate_reference.py")


@nox.session(default=False, requires=["wheels"])
def benchmark(session: nox.Session) -> None:
    """Measures Lucille beside its peers. `-- --help` lists the choices."""
    session.env["UV_COMPILE_BYTECODE"] = "1"
    install(session, "lucille-nlp", "lucille-opensearch", "lucille-testing", *TOOLS["benchmark"])
    session.run("python", "lucille-core/benchmarks/run.py", *session.posargs)
