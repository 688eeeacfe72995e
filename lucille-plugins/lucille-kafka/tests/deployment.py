"""One pipeline on the test broker, and the `lucille` processes that serve it."""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path

import psycopg
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

PATIENCE = 120


def until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def counts(report, names=("published", "children", "succeeded", "failed", "dropped", "pending")):
    return {name: report["connectors"][0][name] for name in names if report["connectors"][0][name]}


class Process(subprocess.Popen):
    def __init__(self, command, folder):
        self._log = folder / f"{uuid.uuid4().hex}.log"
        environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
        with self._log.open("wb") as log:
            super().__init__(command, cwd=folder, env=environment, stdout=log, stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    def says(self, text):
        until(lambda: text in self.log or self.poll() is not None)
        assert text in self.log
        return self

    def stop(self):
        self.terminate()
        assert self.wait(PATIENCE) == 0, self.log


class Deployment:
    def __init__(self, folder, broker, database):
        self.folder, self.database = folder, database
        self.name = f"p{uuid.uuid4().hex[:8]}"
        self.source, self.dest, self.fail = (f"{self.name}_{kind}" for kind in ("source", "dest", "fail"))
        self.client = {"bootstrap.servers": broker.address}
        self.processes = []
        self.config = {
            "pipelines": [{"name": self.name, "stages": []}],
            "indexer": {"type": "Postgres", "retryWaitDurationMs": 200},
            "worker": {"processes": 0},  # They start sooner. A test that needs lane processes removes it.
            "postgres": {"url": database},
            # So that a killed member is missed soon.
            "kafka": {**broker.settings, "consumerGroupId": self.name, "consumer": {"session.timeout.ms": 3000}},
        }

    def connector(self, kind, **settings):
        self.config["connectors"] = [{"class": kind, "name": "feed", "pipeline": self.name, **settings}]

    def stages(self, *stages):
        self.config["pipelines"][0]["stages"] = [{"class": s} if isinstance(s, str) else s for s in stages]

    def write_config(self):
        path = self.folder / "lucille.conf"
        (draft := path.with_suffix(".new")).write_text(json.dumps(self.config))
        return draft.replace(path)

    def spawn(self, *command):
        self.processes.append(Process(command, self.folder))
        return self.processes[-1]

    def start(self, command, *arguments):
        return self.spawn(sys.executable, "-m", "lucille", command, self.write_config(), *arguments)

    def start_run(self, *arguments, command="run"):
        return self.start(command, "--report", "report.json", *arguments)

    def report_of(self, run, exit_code=0, seconds=PATIENCE):
        assert run.wait(seconds) == exit_code, run.log
        return json.loads((self.folder / "report.json").read_text())

    def run(self, *arguments, exit_code=0, command="run"):
        return self.report_of(self.start_run(*arguments, command=command), exit_code)

    def seen(self):
        """The ids that parts.Obey has started on."""
        return (self.folder / "seen").read_text().split() if (self.folder / "seen").exists() else []

    def index(self, field="version"):
        return dict(self._query("SELECT id, fields->%s FROM documents", [field]))

    def index_size(self):
        return sum(count for (count,) in self._query("SELECT count(*) FROM documents"))

    def _query(self, *statement):
        with psycopg.connect(self.database) as connection:
            try:
                return connection.execute(*statement).fetchall()
            except psycopg.errors.UndefinedTable:
                return []

    def create_topics(self, *topics, partitions):
        admin = AdminClient(self.client)
        for created in admin.create_topics([NewTopic(topic, partitions, 1) for topic in topics]).values():
            created.result()
        until(lambda: set(topics) <= self.topics())

    def topics(self):
        return set(AdminClient(self.client).list_topics(timeout=PATIENCE).topics)

    def produce(self, topic, *values):
        """A dict is sent as JSON, under its id."""
        producer = Producer({**self.client, "partitioner": "murmur2_random"})
        for value in values:
            is_dict = isinstance(value, dict)
            producer.produce(topic, json.dumps(value) if is_dict else value, str(value.get("id")) if is_dict else None)
        assert producer.flush(PATIENCE) == 0

    def records(self, topic):
        with closing(self._consumer(**{"enable.partition.eof": True})) as consumer:
            partitions = [TopicPartition(topic, number, 0) for number in _partitions(consumer, topic)]
            consumer.assign(partitions)
            records, ended = [], set()
            while len(ended) < len(partitions):
                record = consumer.poll(PATIENCE)
                ended.add(record.partition()) if record.error() else records.append(record)
            return records

    def committed(self, topic):
        """How many of a topic's records the group has committed."""
        with closing(self._consumer()) as consumer:
            partitions = [TopicPartition(topic, number) for number in _partitions(consumer, topic)]
            return sum(max(0, each.offset) for each in consumer.committed(partitions, PATIENCE))

    def outlast_a_member_that_does_not_poll(self, topic):
        """Joins another group with the same limit on the time between polls, and waits until it is expelled."""
        group, limit = f"{self.name}-idle", self.config["kafka"]["maxPollIntervalSecs"] * 1000
        settings = {"group.id": group, "max.poll.interval.ms": limit, "session.timeout.ms": limit}
        with closing(self._consumer(**settings, **{"auto.offset.reset": "earliest"})) as consumer:
            consumer.subscribe([topic])
            until(lambda: consumer.poll(0.1))
            until(lambda: not self.members(group))

    def members(self, name=None):
        """For each member of the group, how many partitions it has."""
        admin, name = AdminClient(self.client), name or self.name
        group = admin.describe_consumer_groups([name])[name].result()
        return {each.client_id: len(each.assignment.topic_partitions) for each in group.members}

    def _consumer(self, **more):
        return Consumer({**self.client, "group.id": self.name, "enable.auto.commit": False, **more})

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
            print(process.args[-4:], process.log[-5000:], sep="\n")


def _partitions(consumer, topic):
    return list(consumer.list_topics(topic, PATIENCE).topics[topic].partitions)
