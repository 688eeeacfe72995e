"""What the OpenSearch and Elasticsearch plugins share: connection settings and an indexer for the bulk API."""

from lucille_bulk.client import Client, check_complete, describe_refusal, index_path
from lucille_bulk.cluster import Cluster
from lucille_bulk.indexer import BulkIndexer
from lucille_bulk.vectors import VectorSupport

__all__ = ["BulkIndexer", "Client", "Cluster", "VectorSupport", "check_complete", "describe_refusal", "index_path"]
