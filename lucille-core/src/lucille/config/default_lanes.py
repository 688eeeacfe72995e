"""Decides whether a pipeline that does not say `threads` may have more than one lane."""

from collections.abc import Iterator, Mapping

from lucille.components.indexer import Indexer
from lucille.components.indexing_options import IndexingOptions
from lucille.components.lane_component import LaneComponent, declares_stateless
from lucille.components.stage import Stage


def why_one_lane(stages: Mapping[str, Stage], indexer: Indexer, options: IndexingOptions) -> str | None:
    """Why a pipeline must keep to one lane, or None if more would change only the speed.

    It completes "Lanes were not added, as ...".
    """
    return next(filter(None, _objections(stages, indexer, options)), None)


def _objections(stages: Mapping[str, Stage], indexer: Indexer, options: IndexingOptions) -> Iterator[str | None]:
    for name, stage in stages.items():
        yield _objection_of(stage, f'stage "{name}"')
        if stage.concurrency > 1 and stage.rate_limit is None:
            yield f'each lane would make {stage.concurrency} more calls of stage "{name}" at once'
    # A single writer gets all output in publish order. Lanes with indexers of their own keep only that of each id.
    if options.send_enabled and not indexer.single_writer:
        yield _objection_of(indexer, "the indexer")
        if options.id_override_field is not None:
            yield "with indexer.idOverrideField, two documents may overwrite each other in any order"
        if options.delete_by_field_field is not None:
            yield "a deletion by field that a stage makes could overtake earlier documents"


def _objection_of(component: LaneComponent, subject: str) -> str | None:
    kind = type(component)
    if not declares_stateless(kind):
        return f"{kind.__name__} does not say that it keeps nothing between documents (`stateless = True`)"
    if not component.stateless:
        return f"{subject} keeps something between documents"
    if not component.gains_from_lanes:
        return f"{subject} uses all cores itself, or calls a service that would get more load"
    return None
