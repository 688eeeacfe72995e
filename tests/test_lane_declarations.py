"""Each of our stages and indexers decides whether a run may give it more lanes unasked."""

import pytest

from lucille import Indexer, Stage
from lucille.components.lane_component import declares_stateless
from lucille.config.loading import load_run_config
from lucille.plugins.registry import installed

POINTS = [point for kind in (Stage, Indexer) for point in installed(kind.entry_point_group)]
SCRIPT = {"class": "ApplyJavascript", "script": "1"}


@pytest.mark.parametrize("point", POINTS, ids=lambda point: point.name)
def test_it_says_whether_it_is_stateless(point):
    component = point.load()
    assert declares_stateless(component) or getattr(component, "single_writer", False)


@pytest.mark.parametrize(
    ("stage", "may_add_lanes"),
    [
        ({"class": "Print"}, True),
        ({"class": "Print", "outputFile": "seen.jsonl"}, False),
        (SCRIPT, False),
        (SCRIPT | {"stateless": True}, True),
        ({"class": "EmbeddedPython", "script": "1", "stateless": True}, True),
        ({"class": "ExternalPython", "scriptPath": "a.py", "stateless": True}, True),
        ({"class": "Embed", "source": "text"}, False),
        ({"class": "PromptOllama", "hostURL": "http://localhost:1", "modelName": "a", "concurrency": 1}, False),
        ({"class": "TextExtractor", "filePathField": "path"}, True),
        ({"class": "TextExtractor", "filePathField": "path", "serverUrl": "http://localhost:1"}, False),
    ],
)
def test_scripts_files_models_and_services_keep_one_lane(stage, may_add_lanes):
    config = load_run_config({"connectors": [], "pipelines": [{"name": "main", "stages": [stage]}]})
    assert config.pipelines["main"].may_add_lanes is may_add_lanes
