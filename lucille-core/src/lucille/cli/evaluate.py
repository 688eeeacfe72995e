"""`lucille evaluate`."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from lucille.cli.search import check_mode, filter_option, overrides_option
from lucille.cli.terminal import printable, table
from lucille.errors import LucilleError
from lucille.searching import evaluation
from lucille.searching.evaluation import Evaluation
from lucille.searching.index import open_index
from lucille.searching.judgments import Grades, read_qrels, read_queries
from lucille.searching.measures import MEASURES, p_value
from lucille.serialization import to_json

_SIGNIFICANCE = 0.05
_QUERIES_SHOWN = 5
_QUERY_WIDTH = 80
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("sources", metavar="INDEX_OR_CONFIG [OTHER]", nargs=-1, required=True, type=click.Path(dir_okay=False))
@click.option(
    "--queries", "queries_path", required=True, type=_FILE, help="BEIR's queries.jsonl, TREC's topics or TSV."
)
@click.option("--qrels", "qrels_path", required=True, type=_FILE, help="The judgments, in BEIR's or TREC's layout.")
@click.option("--mode", "modes", multiple=True, default=["keyword"], help="keyword, semantic or hybrid. Two compare.")
@click.option("--id-field", metavar="FIELD", help="Judges a hit by this field, such as parent_id, and not by its id.")
@filter_option
@click.option("--json", "as_json", is_flag=True, help="Prints the results as a JSON object.")
@overrides_option
def evaluate(
    sources: tuple[str, ...],
    queries_path: Path,
    qrels_path: Path,
    modes: tuple[str, ...],
    id_field: str | None,
    filters: dict[str, list[str]],
    as_json: bool,
    overrides: dict[str, str],
) -> None:
    """Measures how well an index answers judged queries: nDCG@10, recall@100 and MRR.

    Given two indexes or two modes, it compares the second with the first.
    """
    if len(sources) > 2 or len(modes) > 2:
        raise click.UsageError("Name at most two indexes and two modes")
    for mode in modes:
        check_mode(mode)
    qrels = read_qrels(qrels_path)
    queries = _judged_queries(read_queries(queries_path), qrels)
    runs = list(zip(sources, modes, strict=True) if len(sources) == len(modes) else itertools.product(sources, modes))
    results = []
    for source, mode in runs:
        with open_index(source, overrides) as index:
            result = evaluation.evaluate(index, queries, qrels, mode=mode, id_field=id_field, filters=filters)
            if result.example_id is None and filters:
                sentences = [
                    f"No query has a hit in {source} with these filters.",
                    *index.explain_unknown_fields(filters),
                ]
                click.echo(printable(" ".join(sentences)), err=True)
        if result.example_id is not None and not result.found_judged:
            if not result.found_id_field:
                raise LucilleError(f'no hit of {source} has the field "{id_field}"; see --id-field')
            ids = f'Its hits have ids such as "{printable(result.example_id)}"'
            click.echo(f"No hit of {source} is a judged document. {ids}; see --id-field.", err=True)
        results.append(result)

    summaries = [
        {"index": source, "mode": mode} | {name.lower(): result.mean(name) for name in MEASURES}
        for (source, mode), result in zip(runs, results, strict=True)
    ]
    report = summaries[0] if len(results) == 1 else {"runs": summaries} | _comparison(results[0], results[1], queries)
    report = report | {"queries": len(queries)}
    click.echo(to_json(report).decode() if as_json else "\n".join(_lines(report)))


def _judged_queries(queries: Mapping[str, str], qrels: Mapping[str, Grades]) -> dict[str, str]:
    """The judged queries, under the judgments' ids. TREC's topic `051` is `51` in its judgments."""
    by_number = {_unpadded(query_id): query_id for query_id in qrels if query_id not in queries}
    renamed = {each if each in qrels else by_number.get(_unpadded(each), each): text for each, text in queries.items()}
    judged = {query_id: text for query_id, text in renamed.items() if query_id in qrels}
    if not judged:
        ours, theirs = printable(next(iter(queries))), printable(next(iter(qrels)))
        raise LucilleError(f'no query is judged: the queries have ids such as "{ours}", and the judgments "{theirs}"')
    if missing := len(qrels) - len(judged):
        click.echo(f"Judged queries that --queries lacks, and that are left out: {missing:,}.", err=True)
    return judged


def _unpadded(query_id: str) -> str:
    return query_id.lstrip("0") if query_id.isdecimal() else query_id


def _comparison(first: Evaluation, second: Evaluation, queries: Mapping[str, str]) -> dict[str, Any]:
    def change(query_id: str, name: str = MEASURES[0]) -> float:
        return second.by_query[query_id][name] - first.by_query[query_id][name]

    def listed(query_ids: Sequence[str]) -> list[dict[str, Any]]:
        return [{"id": each, "text": queries[each], "difference": change(each)} for each in query_ids[:_QUERIES_SHOWN]]

    differences = {}
    for name in MEASURES:
        p = p_value([change(query_id, name) for query_id in queries])
        difference = second.mean(name) - first.mean(name)
        differences[name.lower()] = {"difference": difference, "p_value": p, "significant": p < _SIGNIFICANCE}
    gained = sorted((each for each in queries if change(each) > 0), key=change, reverse=True)
    lost = sorted((each for each in queries if change(each) < 0), key=change)
    return {"differences": differences, "gained": listed(gained), "lost": listed(lost)}


def _lines(report: Mapping[str, Any]) -> Iterator[str]:
    runs = report.get("runs", [report])
    rows = [[f"Queries: {report['queries']:,}", *(printable(f"{run['index']}, {run['mode']}") for run in runs)]]
    rows += [[name, *(f"{run[name.lower()]:.4f}" for run in runs)] for name in MEASURES]
    if len(runs) == 1:
        yield from table(rows, "<>")
        return
    rows[0] += ["Difference", ""]
    for row, each in zip(rows[1:], report["differences"].values(), strict=True):
        verdict = "more than chance" if each["significant"] else "could be chance"
        row += [f"{each['difference']:+.4f}", f"{verdict} (p = {each['p_value']:.4f})"]
    yield from table(rows, "<>>><")
    for key in ("gained", "lost"):
        if report[key]:
            yield f"\n{key.capitalize()} most in {MEASURES[0]}"
            cells = [[f"  {each['difference']:+.2f}", each["id"], each["text"][:_QUERY_WIDTH]] for each in report[key]]
            yield from table([list(map(printable, row)) for row in cells], "><<")
