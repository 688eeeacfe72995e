BEGIN TRANSACTION;
CREATE TABLE lucille_claims (
        source BIGINT NOT NULL,
        document BIGINT NOT NULL,
        place BLOB NOT NULL,
        variant BIGINT NOT NULL,
        detail TEXT,
        run INTEGER NOT NULL,
        PRIMARY KEY (source, document, place, variant)
    ) WITHOUT ROWID;
INSERT INTO "lucille_claims" VALUES(13930896974022,1,X'61',0,NULL,1);
INSERT INTO "lucille_claims" VALUES(13930896974022,1,X'6130',0,NULL,1);
INSERT INTO "lucille_claims" VALUES(13930896974022,1,X'6131',0,NULL,1);
INSERT INTO "lucille_claims" VALUES(13930896974022,2,X'62',0,NULL,1);
INSERT INTO "lucille_claims" VALUES(13930896974022,2,X'6230',0,NULL,1);
INSERT INTO "lucille_claims" VALUES(13930896974022,3,X'63',0,NULL,1);
INSERT INTO "lucille_claims" VALUES(13930896974022,4,X'64',0,NULL,1);
CREATE TABLE lucille_dead_letters (
        job TEXT NOT NULL,
        key BLOB NOT NULL,
        id BLOB NOT NULL,
        connector TEXT NOT NULL,
        failed_id BLOB NOT NULL,
        step TEXT NOT NULL,
        reason BLOB NOT NULL,
        item BLOB,
        run_id TEXT NOT NULL,
        failed_at TEXT NOT NULL,
        document BLOB,
        PRIMARY KEY (job, key, connector)
    );
INSERT INTO "lucille_dead_letters" VALUES('5b8abcbbc1641495',X'64',X'64','families',X'64','indexer',X'6E6F742074686973206F6E65',X'64','31b00374-ee08-413c-a34c-d11a06709c24','2026-12-29T23:51:52Z',X'7B226964223A2264222C2274657874223A2230227D');
CREATE TABLE lucille_documents (
        source BIGINT NOT NULL,
        number BIGINT NOT NULL,
        key BLOB NOT NULL,
        item BIGINT NOT NULL,
        hash BLOB,
        outcome INTEGER NOT NULL,
        run INTEGER NOT NULL,
        live_from INTEGER,
        untidy INTEGER,
        shared INTEGER NOT NULL DEFAULT 0,
        refused INTEGER NOT NULL DEFAULT 0,
        location BLOB,
        PRIMARY KEY (source, number)
    ) WITHOUT ROWID;
INSERT INTO "lucille_documents" VALUES(13930896974022,1,X'61',1,X'0EBF825E54C28F3E13896A7366DCDAE9',1,1,1,NULL,0,0,NULL);
INSERT INTO "lucille_documents" VALUES(13930896974022,2,X'62',2,X'3716A37CE9AFD79B6AB9169A6CECDED4',1,1,1,NULL,0,0,NULL);
INSERT INTO "lucille_documents" VALUES(13930896974022,3,X'63',3,X'6488696718E675460199468DB4D5E9B8',1,1,1,NULL,0,0,NULL);
INSERT INTO "lucille_documents" VALUES(13930896974022,4,X'64',4,NULL,2,1,NULL,NULL,0,1,NULL);
CREATE TABLE lucille_format (version INTEGER PRIMARY KEY);
INSERT INTO "lucille_format" VALUES(1);
CREATE TABLE lucille_items (
        source BIGINT NOT NULL,
        number BIGINT NOT NULL,
        key BLOB NOT NULL,
        version BLOB,
        run INTEGER NOT NULL,
        documents BIGINT NOT NULL,
        strays BIGINT NOT NULL,
        leftovers INTEGER NOT NULL,
        missed INTEGER NOT NULL,
        read_at DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (source, number)
    ) WITHOUT ROWID;
INSERT INTO "lucille_items" VALUES(13930896974022,1,X'61',X'32',1,1,0,0,0,1.79858831194544577592e+09);
INSERT INTO "lucille_items" VALUES(13930896974022,2,X'62',X'31',1,1,0,0,0,1.79858831194544577592e+09);
INSERT INTO "lucille_items" VALUES(13930896974022,3,X'63',X'30',1,1,0,0,0,1.79858831194544577592e+09);
INSERT INTO "lucille_items" VALUES(13930896974022,4,X'64',NULL,1,1,0,0,0,1.79858831194544577592e+09);
CREATE TABLE lucille_runs (
        source BIGINT NOT NULL,
        run INTEGER NOT NULL,
        run_id TEXT NOT NULL,
        started_at TEXT NOT NULL,
        PRIMARY KEY (source, run)
    ) WITHOUT ROWID;
INSERT INTO "lucille_runs" VALUES(13930896974022,1,'31b00374-ee08-413c-a34c-d11a06709c24','2026-12-29T23:51:51Z');
CREATE TABLE lucille_sources (
        source BIGINT PRIMARY KEY,
        run INTEGER NOT NULL,
        fingerprint TEXT NOT NULL,
        index_identity TEXT,
        valid_from INTEGER NOT NULL,
        redo_reason TEXT NOT NULL,
        saved_cursor TEXT,
        baseline BIGINT NOT NULL,
        routed INTEGER NOT NULL
    );
INSERT INTO "lucille_sources" VALUES(13930896974022,1,'[["the connector", "8ead547dbf52f546f3000233"], ["stage \"stage_1\"", "cabed0592763b09491ebc6f8"], ["the indexer block", "634ad13ecea9a0c3f2588110"]]','first',1,'the connector changed',NULL,4,0);
CREATE INDEX lucille_rejections ON lucille_dead_letters (job, item) WHERE document IS NULL;
CREATE INDEX lucille_documents_by_item ON lucille_documents (source, item, number);
CREATE INDEX lucille_shared ON lucille_documents (source, shared, number) WHERE shared = 1;
CREATE INDEX lucille_untidy ON lucille_documents (source, untidy, number) WHERE untidy = 1;
CREATE INDEX lucille_items_by_key ON lucille_items (key);
CREATE INDEX lucille_documents_by_key ON lucille_documents (key);
CREATE INDEX lucille_claims_by_place ON lucille_claims (place);
COMMIT;
