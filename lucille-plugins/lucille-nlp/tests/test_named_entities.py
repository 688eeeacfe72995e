import importlib.util
import sys

import pytest

from lucille import ConfigError, Document, StageError
from lucille_nlp.apply_opennlp_name_finders import ApplyOpenNLPNameFinders
from lucille_nlp.extract_named_entities import ExtractNamedEntities
from lucille_testing import process, run_stages, start_stage
from lucille_testing.servers import conda_install

NEWS = "Angela Merkel met engineers from Microsoft in Paris. Later, Angela\nMerkel flew home to Germany."


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    if importlib.util.find_spec("en_core_web_sm"):
        return "en_core_web_sm"
    prefix = tmp_path_factory.mktemp("spacy") / "model"
    conda_install(prefix, "--no-deps", "spacy-model-en_core_web_sm=3.8")
    return str(next(prefix.rglob("config.cfg")).parent)


@pytest.fixture(scope="module")
def stage(model):
    fields = {"people": "PERSON", "companies": "ORG", "places": ["GPE", "LOC"]}
    return start_stage(ExtractNamedEntities, text_field="body", entity_fields=fields, model=model)


def test_each_document_of_a_batch_gets_its_own_distinct_names(stage):
    docs = [
        Document("1", body=NEWS, places="Europe"),
        Document("2"),
        Document("3", body=[None, "It rained all day.", "The train to Berlin was late."]),
    ]
    stage.process_batch(docs)
    assert [{name: value for name, value in doc.items() if name != "body"} for doc in docs] == [
        {"id": "1", "people": "Angela Merkel", "companies": "Microsoft", "places": ["Europe", "Paris", "Germany"]},
        {"id": "2"},
        {"id": "3", "places": "Berlin"},
    ]


def test_long_text_is_read_to_its_end(stage):
    doc = Document("d", body="It rained all day. " * 525 + NEWS + "x" * 1_000_000 + " The train to Berlin was late.")
    process(stage, doc)
    assert doc["people"] == "Angela Merkel"
    assert doc["places"][-1] == "Berlin"


def test_a_java_config_runs(model, caplog):
    stage = {
        "class": "com.kmwllc.lucille.stage.ApplyOpenNLPNameFinders",
        "textField": "body",
        "tokenizerPath": "classpath:en-token.bin",
        "models": {"PERSON": "classpath:en-ner-person.bin", "LOCATION": "models/en-ner-location.bin"},
        "spacyModel": model,
    }
    first, second = run_stages([stage], [{"id": "1", "body": [NEWS, "Off to Berlin."]}, {"id": "2"}]).indexed
    assert (first["PERSON"], first["LOCATION"]) == ("Angela Merkel", ["Paris", "Germany"])
    assert "PERSON" not in second
    assert "OpenNLP's models are not read" in caplog.text


def test_a_custom_opennlp_model_is_refused_with_the_way_out():
    with pytest.raises(ConfigError, match=r"models\.drugs.* Use the stage ExtractNamedEntities"):
        ApplyOpenNLPNameFinders(text_field="body", tokenizer_path="en-token.bin", models={"drugs": "drugs.bin"})


def test_a_model_of_your_own_with_rules(tmp_path):
    import spacy

    def start(drug, label="DRUG"):
        nlp = spacy.blank("en")
        nlp.add_pipe("entity_ruler").add_patterns([{"label": "DRUG", "pattern": drug}])
        nlp.to_disk(tmp_path)
        return start_stage(ExtractNamedEntities, text_field="body", entity_fields={"out": label}, model=str(tmp_path))

    stage, doc = start("aspirin"), Document("d", body="Take aspirin.")
    process(stage, doc)
    assert doc["out"] == "aspirin"
    assert stage.fingerprint() != start("codeine").fingerprint()
    with pytest.raises(StageError, match="has no label drug; it has DRUG"):
        start("aspirin", label="drug")


def test_what_is_missing_comes_with_its_install_command(monkeypatch):
    settings = {"text_field": "body", "entity_fields": {"people": "PER"}, "model": "xx_absent"}
    with pytest.raises(StageError, match="python -m spacy download xx_absent"):
        start_stage(ExtractNamedEntities, **settings)
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(StageError, match=r"lucille install 'nlp\[ner\]'"):
        start_stage(ExtractNamedEntities, **settings)
