"""SolrCloud's collections and aliases."""

import re
from typing import Any

from lucille import IndexerError
from lucille_solr.client import SolrClient

_REPLICA_COUNTS = ("nrtReplicas", "tlogReplicas", "pullReplicas")


def find_collections(client: SolrClient, name: str) -> dict[str, Any]:
    """The state of each collection that a name or an alias stands for."""
    cluster = client.admin("CLUSTERSTATUS").get("cluster", {"collections": {}})
    names = cluster.get("aliases", {}).get(name, name).split(",")
    return {each: cluster["collections"][each] for each in names if each in cluster["collections"]}


def read_property(state: dict[str, Any], key: str) -> str | None:
    value = state.get(f"property.lucille.{key}")
    return None if value is None else str(value)


def write_property(client: SolrClient, collection: str, key: str, value: str) -> None:
    """Keeps a text in the collection's own state, which goes when the collection does, if the user may."""
    try:
        client.admin("MODIFYCOLLECTION", collection=collection, **{f"property.lucille.{key}": value})
    except IndexerError as error:
        if error.status not in (400, 403):
            raise


def create_successor(client: SolrClient, alias: str, name: str) -> None:
    """Creates an empty collection with the configset, shards and replicas of the present one."""
    if len(found := find_collections(client, alias)) != 1:
        raise IndexerError(f"cannot rebuild {alias}: it must stand for one collection, to copy its layout", fatal=True)
    if find_collections(client, name):  # An earlier attempt made it, and its answer was lost.
        return
    [present] = found.values()
    shards = [each for each, shard in present["shards"].items() if shard["state"] == "active"]
    layout = {f"router.{key}": value for key, value in present["router"].items() if value is not None}
    layout |= {"shards": ",".join(shards)} if present["router"]["name"] == "implicit" else {"numShards": len(shards)}
    layout |= {key: present[key] for key in _REPLICA_COUNTS if key in present}
    client.admin("CREATE", name=name, **layout, **{"collection.configName": present["configName"]})


def move_alias(client: SolrClient, alias: str, successor: str) -> None:
    """Points the alias at the successor, and deletes a predecessor that a rebuild made and no other alias names."""
    predecessors = find_collections(client, alias).keys() - {successor}
    client.admin("CREATEALIAS", name=alias, collections=successor)
    aliases = client.admin("LISTALIASES")["aliases"]
    in_use = {name for other, names in aliases.items() if other != alias for name in names.split(",")}
    for name in predecessors - in_use:
        if re.fullmatch(rf"{re.escape(alias)}-rebuild-\d+", name):
            client.admin("DELETE", name=name)
