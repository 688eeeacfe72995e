"""Which plugin holds which component, so that a missing one can be named."""

import shlex

PLUGINS: dict[str, tuple[str, ...]] = {
    "lucille-azure": ("azure",),
    "lucille-documents": ("ReadDocument",),
    "lucille-elasticsearch": ("ElasticsearchIndexer", "ElasticsearchLookup"),
    "lucille-embeddings": ("ChunkByTokens", "Embed", "JlamaEmbed"),
    "lucille-excel": ("ExcelFileHandler",),
    "lucille-gcs": ("gcp",),
    "lucille-kafka": ("KafkaConnector", "KafkaFailTopicConnector", "distributed", "external"),
    "lucille-llm": ("OpenAIEmbed", "PromptOllama"),
    "lucille-nlp": (
        "ApplyOpenNLPNameFinders",
        "DetectLanguage",
        "ExtractEntities",
        "ExtractEntitiesFST",
        "ExtractNamedEntities",
        "MatchQuery",
    ),
    "lucille-ocr": ("ApplyOCR",),
    "lucille-opensearch": ("OpenSearchIndexer", "QueryOpensearch"),
    "lucille-parquet": ("ParquetConnector", "ParquetFileHandler"),
    "lucille-pinecone": ("EmitDocsToDeleteByPrefix", "PineconeIndexer"),
    "lucille-postgres": ("PostgresIndexer", "postgresql"),
    "lucille-qdrant": ("QdrantIndexer",),
    "lucille-s3": ("s3",),
    "lucille-scripting": ("ApplyJSONata", "ApplyJavascript", "EmbeddedPython", "ExternalPython", "ParseJson"),
    "lucille-solr": ("SolrConnector", "SolrIndexer"),
    "lucille-sql": ("DatabaseConnector", "QueryDatabase"),
    "lucille-tika": ("TextExtractor",),
    "lucille-video": ("VideoFileHandler",),
    "lucille-weaviate": ("WeaviateIndexer",),
    "lucille-web": ("ApplyJSoup", "FetchUri", "RSSConnector", "WebCrawler"),
    "lucille-xml": ("XMLConnector", "XMLFileHandler", "XPathExtractor"),
}
PLUGIN_OF = {name: plugin for plugin, names in PLUGINS.items() for name in names}

STORAGE_BLOCK_OF_SCHEME = {"s3": "s3", "gs": "gcp", "https": "azure"}

INDEXER_OF_BLOCK = {
    "csv": "CSV",
    "elastic": "Elasticsearch",
    "elasticsearch": "Elasticsearch",
    "jsonl": "JSONL",
    "opensearch": "OpenSearch",
    "pinecone": "Pinecone",
    "postgres": "Postgres",
    "qdrant": "Qdrant",
    "solr": "Solr",
    "weaviate": "Weaviate",
}


def install_hint(*plugins: str) -> str:
    """The sentence that says how to install plugins, such as `Run: lucille install nlp`.

    A plugin is given by its short or its full name, and may have extras: `"web"`, `"lucille-nlp[ner]"`.
    """
    short_names = [plugin.removeprefix("lucille-") for plugin in plugins]
    return f"Run: lucille install {shlex.join(short_names)}"


def install_advice(name: str) -> str:
    """Says which plugin to install for a name in PLUGIN_OF."""
    plugin = PLUGIN_OF[name]
    return f'"{name}" is in the plugin {plugin}, which is not installed. {install_hint(plugin)}'
