"""Finding components and hooks, among plugins that work and plugins that don't."""

import json
import subprocess
import sys

import pytest

import lucille
from lucille.plugins.catalog import PLUGIN_OF
from lucille.plugins.hooks import HookCaller

STAMP = """
    from lucille import Stage

    class Stamp(Stage):
        def process_document(self, doc):
            doc.add_to_field("by", {!r})
"""


@pytest.fixture
def install(project, monkeypatch):
    """Installs a distribution of one module, for the commands that the test runs."""
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site"))

    def install(name, source, entry_points):
        project.write(f"site/{name}.py", source)
        project.write(f"site/{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        project.write(f"site/{name}-1.dist-info/entry_points.txt", entry_points)

    return install


def test_a_name_that_two_plugins_have_needs_its_distribution_and_the_core_always_wins(project, install):
    for name in ("one", "two"):
        install(name, STAMP.format(name), f"[lucille.stages]\nStamp = {name}:Stamp\nDropDocument = {name}:Stamp")
    project.configure("{class: Stamp}")
    assert 'write "one:Stamp" or "two:Stamp"' in project.lucille("validate").stderr
    stages = """{class: "two:Stamp"}, {class: "one:DropDocument"}
        {class: DropDocument, conditions: [{fields: [id], values: [0]}]}"""
    project.configure(stages, documents=2)
    assert project.lucille("run").returncode == 0
    assert [(doc["id"], doc["by"]) for doc in project.indexed()] == [("1", ["two", "one"])]


def test_a_broken_plugin_harms_only_the_runs_that_name_it(project, install):
    install("broken", "open('imported', 'w')\nimport absent_library", "[lucille.stages]\nBroken = broken:Broken")
    project.configure(more="worker.processes: 0")
    assert project.lucille("run").returncode == 0
    assert not (project.folder / "imported").exists()
    project.configure("{class: Broken}")
    refused = project.lucille("run")
    assert refused.returncode == 2
    assert "cannot load \"Broken\": No module named 'absent_library'. Install what it needs" in refused.stderr


def test_a_missing_plugin_is_named(project, monkeypatch):
    monkeypatch.setitem(PLUGIN_OF, "Absent", "lucille-absent")
    project.configure("{class: com.kmwllc.lucille.stage.Absent}")
    with pytest.raises(lucille.ConfigError, match=r"Run: lucille install absent$"):
        lucille.run("lucille.conf")


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("com.acme.stage.RenameFields", "", "Java code does not run here"),
        ("absent.Stamp", "", "no module absent is installed, or lies beside the config file"),
        ("mine.Stamb", STAMP, 'has no "Stamb". Did you mean "Stamp"?'),
        ("mine.Stamp", "class Stamp: pass", "is not a subclass of lucille.Stage"),
        ("mine.Stamp", "x = 1\ndef (", "SyntaxError: invalid syntax (mine.py, line 2)"),
        ("mine.Stamp", "x = 1\ny = z", "NameError: name 'z' is not defined (mine.py:2)"),
        ("mine.Stamp", "import sys\nsys.exit(0)", "SystemExit: 0 (mine.py:2)"),
        ("json.Stamp", STAMP, "hides the one beside the config file. Rename yours"),
    ],
    ids=["java", "no module", "no class", "no stage", "syntax", "raises", "exits", "hidden"],
)
def test_a_class_that_cannot_be_loaded(project, name, source, message):
    if source:
        project.write(f"{name.partition('.')[0]}.py", source.format("me"))
    project.configure(f"{{class: {name}}}")
    with pytest.raises(lucille.ConfigError) as caught:
        lucille.run("lucille.conf")
    assert message in str(caught.value)


def test_each_config_gets_the_module_beside_it(project):
    for name in ("a", "b", "a"):
        project.write(f"{name}/mine.py", STAMP.format(name))
        project.configure("{class: mine.Stamp}", documents=1)
        lucille.run((project.folder / "lucille.conf").replace(project.folder / name / "lucille.conf"))
        assert project.indexed()[0]["by"] == [name]


OBSERVER = """
    import click, json
    from lucille import ConfigError, Hit, hookimpl

    seen = []

    @hookimpl
    def lucille_commands():
        return [click.Command("greet", callback=lambda: print("hello"))]

    @hookimpl
    def lucille_search_modes():
        return {"backwards": lambda index, query, limit: index.search(query[::-1], limit)}

    @hookimpl
    def lucille_check_config(config):
        return ConfigError("is too loud", at=("observer", "volume")) if "observer" in config else None

    @hookimpl
    def lucille_run_started():
        seen.append("started")

    @hookimpl
    def lucille_document_failed(failure):
        seen.append(failure.id)

    @hookimpl
    def lucille_run_finished(result):
        print(json.dumps([*seen, result.status]))
"""


def test_hooks_add_commands_checks_search_modes_and_observers(project, install):
    install("observer", OBSERVER, "[lucille]\nobserver = observer")
    assert project.lucille("greet").stdout == "hello\n"
    project.write("mine.py", "import lucille\nclass Mine(lucille.Stage):\n def process_document(s, d): 1 / int(d.id)")
    stages = "{class: mine.Mine}, {class: SetStaticValues, staticValues.text: tide}"
    project.configure(stages, "indexer.type: SQLite, worker.processes: 0", documents=2)
    assert json.loads(project.lucille("run").stdout.splitlines()[0]) == ["started", "0", "partial"]
    assert "tide" in project.lucille("search", "lucille.db", "edit", "--mode", "backwards").stdout
    project.configure(more="observer.volume: 11")
    assert project.lucille("run").stderr == 'lucille.conf:5: "observer.volume" is too loud\n'


def test_hooks_that_fail_are_reported_once_and_skipped(project, install):
    faults = {
        "unloadable": "import absent_library",
        "exiting": "raise SystemExit",
        "misfit": "@hookimpl\ndef lucille_run_started(stray): pass",
        "misspelt": "@hookimpl\ndef lucille_run_startd(): pass",
        "raising": "@hookimpl\ndef lucille_document_failed(): 1 / 0",
        "quitting": "@hookimpl\ndef lucille_run_started(): raise SystemExit(7)",
        "wordy": "@hookimpl\ndef lucille_check_config(): return 'bad'",
    }
    for name, source in faults.items():
        install(name, f"from lucille import hookimpl\n{source}", f"[lucille]\n{name} = {name}")
    install("observer", OBSERVER, "[lucille]\nobserver = observer")
    project.write("mine.py", "import lucille\nclass Mine(lucille.Stage):\n def process_document(s, d): d['x']")
    project.configure("{class: mine.Mine}", "worker.processes: 0", documents=2)
    run = project.lucille("run")
    assert json.loads(run.stdout.splitlines()[0]) == ["started", "0", "1", "partial"]
    warnings = [line for line in run.stderr.splitlines() if "Skipping" in line]
    assert {name: sum(name in line for line in warnings) for name in faults} == dict.fromkeys(faults, 1)


def test_a_hook_that_fails_is_named_and_verbose_shows_where(project, install):
    source = """
        import click
        from lucille import hookimpl

        @hookimpl
        def lucille_commands():
            return click.Command("greet")

        @hookimpl
        def lucille_run_started():
            {}["x"]
    """
    install("sloppy", source, "[lucille]\nsloppy = sloppy")
    shown = project.lucille("--help")
    assert shown.returncode == 0
    assert "lucille_commands of sloppy from now on: TypeError: it must return a list of click commands" in shown.stderr
    project.configure(more="worker.processes: 0")
    assert "Skipping lucille_run_started of sloppy from now on: KeyError" in project.lucille("run").stderr
    assert 'sloppy.py", line' in project.start("run", "-v").communicate()[1]


@pytest.mark.parametrize(
    ("options", "body"),
    [("", "raise error"), ("wrapper=True", "raise error; yield"), ("wrapper=True", "yield; raise error")],
)
def test_a_check_that_raises_refuses_the_config(project, install, options, body):
    source = f"""
        from lucille import ConfigError, hookimpl

        error = ConfigError("is too loud", at=("strict", "volume"))

        @hookimpl({options})
        def lucille_check_config():
            {body}
    """
    install("strict", source, "[lucille]\nstrict = strict")
    project.configure(more="strict.volume: 11")
    run = project.lucille("run")
    assert (run.returncode, run.stderr) == (2, 'lucille.conf:5: "strict.volume" is too loud\n')


class Checker:
    """Each method is one plugin's `lucille_run_started`."""

    def plain(self):
        return "plain"

    def raising(self):
        raise OSError("no")

    def wrapping(self, config):
        return [*config, *(yield)]

    def raising_before(self):
        raise OSError("no")
        yield

    def raising_after(self):
        yield
        raise OSError("no")


def checker(function, **options):
    return type("Plugin", (), {"lucille_run_started": lucille.hookimpl(**options)(function)})()


def test_hooks_are_ordered_and_wrapped_as_pluggy_does_it_even_when_some_fail(caplog):
    call = HookCaller(
        checker(lambda self: "first", tryfirst=True),
        checker(Checker.plain),
        checker(Checker.raising),
        checker(Checker.raising_before, wrapper=True),
        checker(Checker.raising_after, wrapper=True),
        checker(Checker.wrapping, wrapper=True),
        checker(lambda self: "last", trylast=True),
    )
    for _ in range(2):
        assert call("lucille_run_started", run_id="", config={"wrapped": 1}) == ["wrapped", "first", "plain", "last"]
    assert caplog.text.count("Skipping lucille_run_started of Plugin from now on: OSError: no") == 3


def modules_after(statement):
    script = f"import lucille, sys\n{statement}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_importing_lucille_loads_no_runtime():
    assert not modules_after("") & {"lucille.runtime", "lucille.config", "lucille.builtin", "click", "pluggy", "rich"}


def test_a_run_imports_only_the_components_that_it_names(project):
    project.configure("{class: SkipDocument}")
    modules = modules_after("lucille.run('lucille.conf').raise_for_status()")
    assert {name for name in modules if ".builtin.stages." in name} == {"lucille.builtin.stages.skip_document"}
    assert not modules & {"rich", "sentencex", "lucille.builtin.connectors.file_connector"}


def test_every_public_name_exists_and_is_listed():
    assert all(hasattr(lucille, name) for name in lucille.__all__)
    assert set(lucille.__all__) <= set(dir(lucille))
