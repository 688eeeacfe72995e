"""A run's result in the words of Java Lucille's summary, which its clients read the counts from."""

from lucille import ConnectorResult, RunResult
from lucille_api.reports import Outcome

_VERDICTS = {"success": "Success", "partial": "Partial success", "failure": "Failure"}
_COMPLETE = ("success", "partial")


def outcome_of(result: RunResult) -> Outcome:
    complete = sum(each.status in _COMPLETE for each in result.connectors)
    heading = f"{_VERDICTS[result.status]}. {complete}/{len(result.connectors)} connectors complete."
    lines = [f"\n\nRUN SUMMARY: {heading} {_about_documents(result)}", "", *map(_connector_line, result.connectors)]
    lines += [f'Document "{each.id}" failed in {each.step}: {each.reason}' for each in result.failures]
    lines += [] if result.error is None else [result.error]
    message = "\n".join(lines).encode(errors="backslashreplace").decode()  # An id may hold anything.
    return Outcome(status=result.error is None, message=f"{message}\n", run_id=result.run_id)


def failure(run_id: str, reason: str) -> Outcome:
    """The outcome of a run that ended without a result."""
    return outcome_of(RunResult(run_id, error=reason))


def _about_documents(result: RunResult) -> str:
    if result.failed:
        return "Some docs failed."
    if any(each.pending for each in result.connectors):
        return "Some docs pending."
    return (
        "All published docs succeeded." if any(each.published for each in result.connectors) else "No docs published."
    )


def _connector_line(each: ConnectorResult) -> str:
    if each.status == "skipped":
        return f"{each.name}: skipped."
    return (
        f"{each.name}: {'complete' if each.status in _COMPLETE else 'ERROR'}. {each.succeeded} docs succeeded. "
        f"{each.failed} docs {'FAILED' if each.failed else 'failed'}. {each.dropped} docs dropped. "
        f"{f'{each.pending} docs pending. ' if each.pending else ''}Time: {each.seconds:.2f} secs."
    )
