"""What a user is told of a bad config."""

import pytest

import lucille

CONNECTOR = "connectors: [{class: SequenceConnector, numDocs: 1, pipeline: main}]\n"
PIPELINE = "pipelines: [{name: main, stages: []}]\n"


def problems(project, text, **overrides):
    project.write("lucille.conf", text)
    with pytest.raises(lucille.ConfigError) as caught:
        lucille.run("lucille.conf", overrides)
    return str(caught.value).splitlines()


def with_stages(stages):
    return f"{CONNECTOR}pipelines: [{{name: main, stages: [{stages}]}}]"


def test_every_problem_is_reported_at_once_with_its_file_line_and_fix(project):
    project.write("tuning.conf", "# Lanes\nworker.thraeds: 2\n")
    text = """
        include "tuning.conf"
        connectors: [
          {name: numbers, class: SequenceConnector, numDocs: many,
           pipeline: mian}
        ]
        pipelines: [{name: main, stages: [
          {name: split, class: ChunkText,
           chunkingMetod: fixed}
          {class: com.kmwllc.lucille.stage.RenameFeilds}
          {name: split, class: DeleteFields, fields: [id]}
        ]}]
        indexer {type: JSONL, batchSize: 0}
        jsonl.pth: out.jsonl
    """
    assert problems(project, text) == [
        'lucille.conf:3: connector "numbers": "numDocs" must be a number',
        'lucille.conf:4: connector "numbers": pipeline: no pipeline is called "mian". Did you mean "main"?',
        'lucille.conf:7: stage "split": "source" is required',
        'lucille.conf:8: stage "split": "chunkingMetod" is not a setting. Did you mean "chunkingMethod"?',
        'lucille.conf:9: stage "stage_2" (RenameFeilds): class: no Stage is called "RenameFeilds". '
        'Did you mean "RenameFields"?',
        'lucille.conf:10: stage "split": "name" is already that of another stage',
        'lucille.conf:10: stage "split": fields[0]: the field "id" is reserved; choose another name',
        'lucille.conf:12: indexer: "batchSize" must be greater than 0',
        'lucille.conf:13: jsonl: "pth" is not a setting. Did you mean "path"?',
        'lucille.conf:13: jsonl: "path" is required',
        'tuning.conf:2: worker: "thraeds" is not a setting. Did you mean "threads"?',
    ]


def test_a_bad_override_is_blamed_and_not_the_file(project):
    [problem] = problems(project, CONNECTOR + PIPELINE + "worker.threads: 1", **{"worker.threads": "0"})
    assert problem.startswith("-D")


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("worker.threads: 0", "from 1 to 1024"),
        ("worker: 4", "must be a block"),
        ("publisher.maxPendingDocs: 0", "would let nothing through"),
        ("publisher.queueCapacity: 0", "greater than 0"),
        ("runner.allowedFailures: some", "a count, such as 10, or a percentage"),
        ("log.secs: 5", 'Did you mean "seconds"?'),
        ("zookeeper {}", '"connectString" is required'),
        ("indexer: SQLite", "must be a block"),
        ("indexer.batchSize: 5", "needs a type"),
        ("indexer.type: SQLight", 'Did you mean "SQLite"?'),
        ("indexer.class: RenameFields", "it is one of the stages"),
        ("indexer {type: Nop, deletionMarkerField: gone}", "both deletionMarkerField and deletionMarkerFieldValue"),
        ("indexer {type: Nop, deleteByFieldValue: v}", "both deleteByFieldField and deleteByFieldValue"),
        ("indexer {type: Nop, retryableStatusCodes: []}", "must not be empty"),
        ("indexr.type: Nop", 'Did you mean "indexer"?'),
        ("Indexer.type: Nop", 'Did you mean "indexer"?'),
        ("opensearch.index: books", "add `indexer.type: OpenSearch`"),
    ],
)
def test_a_bad_block(project, block, message):
    [problem] = problems(project, CONNECTOR + PIPELINE + block)
    assert problem.startswith("lucille.conf:3: ")
    assert message in problem


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("connector: []", 'is required. Is it misspelt as "connector"?'),
        ("connectors: {class: SleepConnector}", "must be a list"),
        ("connectors: [SleepConnector]", "must be a block, such as { class: SomeConnector }"),
        ("connectors: [{name: a}]", '"class" is required'),
        ("c: {name: a, class: SleepConnector, duration: 0}, connectors: [${c}, ${c}]", "that of another connector"),
        ("connectors: [], pipelines: [{stages: []}]", '"name" is required'),
        ("connectors: [], pipelines: [{name: a}]", '"stages" is required'),
        ("connectors: [], pipelines: [{name: a, stages: []}, {name: a, stages: []}]", "that of another pipeline"),
        ("connectors: [], pipelines: [{name: unused, stages: [{class: Nothing}]}]", "no Stage is called"),
        (with_stages("{class: SkipDocument, name: stage_2}, {class: SkipDocument}"), "that of another stage"),
        (with_stages("{class: SkipDocument, name: connector}"), "stands for the connector"),
        (with_stages("{class: SequenceConnector}"), "it is one of the connectors"),
        (with_stages("{class: SkipDocument, enabled: perhaps}"), "must be true or false"),
        (with_stages("{class: SkipDocument, conditions: [{values: [a]}]}"), '"conditions[0].fields" is required'),
        (with_stages("{class: SkipDocument, conditions: [{fields: [a], operator: should}]}"), '"must" or "must_not"'),
        (with_stages("{class: SkipDocument, conditions: [{fields: [], values: [], valuesPath: a}]}"), "keep one"),
        (with_stages("{class: SkipDocument, conditions: [{fields: [a]}], conditionPolicy: most}"), '"all" or "any"'),
    ],
)
def test_a_bad_connector_pipeline_or_stage(project, text, message):
    [problem] = problems(project, text)
    assert problem.startswith("lucille.conf")
    assert message in problem


def test_what_java_allows_is_allowed(project):
    text = """
        variable {anything: [1]}
        connectors: [{class: com.kmwllc.lucille.connector.SequenceConnector, numDocs: "2", pipeline: main, x: null}]
        pipelines: [{name: main, comment: "any key", threads: "2", stages: [
          {class: NotInstalled, enabled: "false"}
          {class: SkipDocument, conditionPolicy: unchecked}
        ]}]
        indexer {class: com.kmwllc.lucille.indexer.NopIndexer, type: anything, pipeline: main, logRate: 5}
        solr {never: "looked at"}
        worker {maxRetries: 2, enableHeartbeat: true}, zookeeper.connectString: unused
        runner.metricsLoggingLevel: INFO, log.seconds: "30", publisher.maxPendingDocs: "-1"
    """
    [connector] = lucille.run(project.write("lucille.conf", text)).connectors
    assert (connector.name, connector.succeeded) == ("connector_1", 2)
    assert [stage.name for stage in connector.stages] == ["stage_1"]


@pytest.mark.parametrize("more", ["", "worker.threads: 0"], ids=["valid", "invalid"])
def test_validation_touches_nothing(project, more):
    project.write("mine.py", "import lucille\nclass Mine(lucille.Stage):\n def start(self): open('started', 'w')")
    project.write("out.jsonl", "precious")
    project.configure("{class: mine.Mine}, {class: Print, outputFile: printed.txt}", more)
    before = {path: path.read_bytes() for path in project.folder.iterdir()}
    assert project.lucille("run" if more else "validate").returncode == (2 if more else 0)
    assert {path: path.read_bytes() for path in project.folder.iterdir()} == before


@pytest.mark.parametrize(("key", "meant"), [("thread", "threads"), ("Threads", "threads"), ("stagse", "stages")])
def test_a_misspelt_key_of_a_pipeline_is_refused(project, key, meant):
    project.configure(more=f"pipelines: [{{name: main, stages: [], {key}: 2}}]")
    with pytest.raises(lucille.ConfigError, match=f'"{key}" is not a setting. Did you mean "{meant}"'):
        lucille.run("lucille.conf")


def test_any_other_key_of_a_pipeline_is_pointed_out(project):
    project.configure(more="pipelines: [{name: main, stages: [], lanes: 2}]")
    checked = project.lucille("validate")
    assert checked.returncode == 0
    assert '"lanes" in pipeline "main" has no effect' in checked.stdout
