"""What `lucille install` asks of the installer. The README's tests, at the top of the repository, really install."""

import json
import shlex
import zipfile

import pytest
from click.testing import CliRunner

from lucille.cli import install as install_module
from lucille.cli.install import install

REQUIREMENTS = {
    "lucille-core": {"": ["click"]},
    "lucille-base": {"": ["lucille-core>=0.1"], "fast": []},
    "lucille-eyes": {"": ["Lucille_Base[fast]>=0.1,<0.2"]},
    "lucille-top": {"": ["lucille-base==0.1.*", "httpx"], "scans": ["lucille-eyes"], "all": ["lucille-top[scans]"]},
    "lucille-orphan": {"": ["lucille-lost"]},
}


def write_clone(folder):
    for name, requirements in REQUIREMENTS.items():
        path = folder / ("" if name == "lucille-core" else "lucille-plugins") / name
        path.mkdir(parents=True)
        extras = "".join(f"{extra} = {json.dumps(listed)}\n" for extra, listed in requirements.items() if extra)
        text = f"[project]\ndependencies = {json.dumps(requirements[''])}\n[project.optional-dependencies]\n{extras}"
        (path / "pyproject.toml").write_text(text)


def write_wheels(folder):
    for name, requirements in REQUIREMENTS.items():
        lines = [f"Requires-Dist: {each}" for each in requirements[""]]
        for extra, listed in requirements.items():
            if extra:
                lines += [
                    f"Provides-Extra: {extra}",
                    *(f"Requires-Dist: {each}; extra == '{extra}'" for each in listed),
                ]
        stem = f"{name.replace('-', '_')}-1"
        with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines))


@pytest.fixture(params=[write_clone, write_wheels])
def plan(request, tmp_path, monkeypatch):
    request.param(tmp_path)
    monkeypatch.setattr(install_module, "_installer", lambda: ["installer"])
    monkeypatch.setattr(install_module, "core_is_editable", lambda: False)
    return lambda *names: CliRunner().invoke(install, [*names, "--from", str(tmp_path), "--dry-run"])


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("top", {"lucille-core", "lucille-top", "lucille-base"}),
        ("Lucille-Top[all]", {"lucille-core", "lucille-top[all,scans]", "lucille-base[fast]", "lucille-eyes"}),
    ],
)
def test_each_of_ours_that_is_needed_is_given_by_its_url(plan, tmp_path, typed, expected):
    _, *requirements = shlex.split(plan(typed).output)
    urls = dict(requirement.split(" @ ") for requirement in requirements)
    assert set(urls) == expected
    assert all(url.startswith(tmp_path.as_uri()) for url in urls.values())


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("topp", 'Did you mean "top"?'),
        ("requests", "There are: base, eyes, orphan, top."),
        ("orphan", 'no plugin called "lost"'),
        ("top[scan]", 'no extra "scan". It has: all, scans.'),
        ("./top", "is not the name of a plugin"),
    ],
)
def test_what_the_origin_lacks_is_refused_and_not_looked_for_elsewhere(plan, typed, message):
    result = plan(typed)
    assert result.exit_code == 2
    assert message in result.output


def test_a_folder_that_is_no_clone_is_refused(tmp_path):
    result = CliRunner().invoke(install, ["web", "--from", str(tmp_path / "gone")])
    assert result.exit_code == 2
    assert "gone has no lucille-core. Give --from" in result.output
