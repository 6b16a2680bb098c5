-- Reshapes the queue: one outbox row for a request, one table of repairs, dead letters apart from
-- the history of receipts, and a schedule that a claim reads from its head.

-- Instances of an older release may still be running. Nothing may change while rows are copied.
LOCK TABLE documents, failures, leases, outbox, revisits, runs, tallies;

-- From here on, functions and views live in shared/store, and `migrate` replaces them.
ALTER TABLE schema_migrations ADD functions_checksum text;
DROP FUNCTION charge(uuid, uuid, bigint, bigint, bigint, bigint);
DROP FUNCTION claim_due_index, count_request, find_index, find_key, hold_lease, hold_run,
    is_open, limit_transaction, lock_documents, others_wait, pass_gate, queue_repairs,
    reserve_embeddings, take_idempotency_key, walk_in_order;
DROP VIEW open_indexes;

-- An older instance checks the schema only when it connects, and starts every request, turn and
-- transaction with one of these three. This error makes it answer 503 and connect anew.
CREATE FUNCTION limit_transaction() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'the database has been migrated: upgrade Penstock' USING ERRCODE = 'cannot_connect_now';
END $$;
CREATE FUNCTION claim_index(text, uuid, float8, float8) RETURNS void
LANGUAGE sql AS 'SELECT limit_transaction()';
CREATE FUNCTION find_key(bytea, uuid) RETURNS TABLE (caller_id uuid)
LANGUAGE sql AS 'SELECT NULL::uuid FROM limit_transaction()';

-- When each index next needs a worker, and its place in line once it does.
CREATE TABLE schedule (
    index_id        uuid PRIMARY KEY REFERENCES indexes ON DELETE CASCADE,
    organization_id uuid NOT NULL,
    -- Null while it has no work. While its lease is held, this is the lease's expiry.
    due_at          timestamptz,
    in_line         boolean NOT NULL DEFAULT false,
    -- The round in which it has its next turn if it is in line, and otherwise had its last.
    round           bigint NOT NULL DEFAULT 0,
    last_turn_at    timestamptz NOT NULL DEFAULT '-infinity'
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX schedule_timers ON schedule (due_at) WHERE NOT in_line AND due_at IS NOT NULL;
-- Deduplicated, the entries of claimed indexes would be read again until all their equals had gone.
CREATE INDEX schedule_line ON schedule (in_line, round, last_turn_at) WITH (deduplicate_items = off);
CREATE INDEX schedule_by_organization ON schedule (organization_id, round);

INSERT INTO schedule (index_id, organization_id, due_at, last_turn_at)
SELECT index_id, organization_id,
       CASE WHEN token IS NOT NULL THEN available_at
            WHEN due_at IS NOT NULL THEN greatest(due_at, available_at) END,
       last_turn_at
FROM tallies JOIN leases USING (index_id);
ALTER TABLE organizations DROP last_turn_at;

-- An index's counts. Its row is also the lock under which the index's schedule is changed.
ALTER TABLE tallies RENAME TO index_state;
ALTER INDEX tallies_pkey RENAME TO index_state_pkey;
ALTER TABLE index_state
    DROP due_at,
    -- An index on `backlog` itself would be rewritten by every write.
    ADD has_backlog boolean GENERATED ALWAYS AS (backlog > 0) STORED;
CREATE INDEX index_state_with_backlog ON index_state (organization_id) WHERE has_backlog;

-- Set while batches are being halved to find a document that makes whole imports fail.
ALTER TABLE collections ADD batch_limit bigint CHECK (batch_limit > 0);
ALTER TABLE leases DROP row_limit, DROP last_turn_at;

CREATE TEMPORARY TABLE old_outbox ON COMMIT DROP AS
SELECT job_id, position, index_id, queued_at, due_at, attempts, passes, document_id,
       replace(lane::text, 'live', 'small') AS lane,
       lane IN ('retry', 'waiting') OR attempts > 0 AS deferred
FROM outbox;
DROP TABLE outbox;
DROP TYPE lane;

-- A batch draws from each lane in turn, except from the writes that are waiting for a vector.
CREATE TYPE lane AS ENUM ('small', 'bulk', 'retry', 'waiting');
ALTER TYPE text_lane RENAME VALUE 'live' TO 'small';

-- The writes that are not yet searchable. It holds no content: the worker reads the documents.
--
-- A request has one row, which shrinks as its writes are settled. A write that has to be retried or
-- wait for a vector moves to a deferred row of its own.
CREATE TABLE outbox (
    job_id         uuid NOT NULL,
    deferred       boolean NOT NULL,
    -- The lowest position that the row has ever held. Rows that are not deferred do not overlap.
    first_position integer NOT NULL,
    index_id       uuid NOT NULL,
    queued_at      timestamptz NOT NULL DEFAULT clock(),
    due_at         timestamptz NOT NULL DEFAULT clock(),
    lane           lane NOT NULL,
    attempts       smallint NOT NULL DEFAULT 0,
    -- The pending writes: each one's position in its job, and its document.
    positions      integer[] NOT NULL,
    document_ids   text[] COLLATE "C" NOT NULL,
    PRIMARY KEY (job_id, deferred, first_position),
    CHECK (cardinality(positions) > 0 AND cardinality(positions) = cardinality(document_ids))
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000,
        toast.autovacuum_vacuum_scale_factor = 0, toast.autovacuum_vacuum_threshold = 5000);
ALTER TABLE outbox ALTER positions SET STORAGE EXTERNAL, ALTER document_ids SET STORAGE EXTERNAL;
CREATE INDEX outbox_due ON outbox (index_id, lane, due_at);
CREATE INDEX outbox_waiting ON outbox (index_id, (document_ids[1])) WHERE lane = 'waiting';

INSERT INTO outbox
SELECT job_id, deferred, min(position), index_id, min(queued_at), min(due_at), min(lane::lane),
       max(attempts), array_agg(position ORDER BY position), array_agg(document_id ORDER BY position)
FROM old_outbox WHERE lane <> 'repair'
GROUP BY job_id, index_id, deferred, CASE WHEN deferred THEN position ELSE position / 5000 END;

-- Documents to send to a collection again, with no receipt waiting for it.
CREATE TABLE repairs (
    collection_id uuid NOT NULL REFERENCES collections ON DELETE CASCADE,
    document_id   text COLLATE "C" NOT NULL,
    -- `catch_up`: a collection that is being built lacks the document's current state.
    -- `late_import`: an unanswered import may yet overwrite that state.
    reason        text NOT NULL CHECK (reason IN ('catch_up', 'late_import')),
    -- Null while the document waits for a vector.
    due_at        timestamptz,
    attempts      smallint NOT NULL DEFAULT 0,
    -- How many times a late import's document has been sent again.
    passes        smallint NOT NULL DEFAULT 0,
    -- Moves when the passes start over, so that a worker which read the row before cannot settle it.
    revision      integer NOT NULL DEFAULT 0,
    PRIMARY KEY (collection_id, document_id, reason)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX repairs_due ON repairs (collection_id, due_at);
CREATE INDEX repairs_catch_up ON repairs (collection_id, due_at) WHERE reason = 'catch_up';

INSERT INTO repairs
SELECT c.id, document_id, 'late_import', due_at, attempts, passes
FROM old_outbox JOIN collections c USING (index_id) WHERE lane = 'repair' AND c.state <> 'retired'
UNION ALL
SELECT c.id, document_id, 'catch_up', CASE WHEN NOT waiting THEN clock() END, attempts, 0
FROM revisits JOIN collections c ON c.id = collection_id WHERE due AND c.state = 'building';

-- What is wrong now. Each row is deleted as soon as it no longer describes its document.
--
-- A refused write never reached `documents`, and keeps its payload here for a replay.
-- A rejection says that a collection did not take the state that `documents` holds.
CREATE TABLE dead_letters (
    index_id        uuid NOT NULL,
    -- Null for a refused write that had no usable id.
    document_id     text COLLATE "C",
    -- Set for a rejection.
    collection_id   uuid REFERENCES collections ON DELETE CASCADE,
    -- The receipt under which it is listed as a failure. A rejection has none while its document
    -- is being sent again, or if a repair or a reindex came across it.
    job_id          uuid,
    position        integer,
    -- Taken under the document's lock, so it orders one document's dead letters.
    failed_at       timestamptz NOT NULL DEFAULT clock(),
    errors          text NOT NULL,
    -- The document breaks the collection's schema, so sending it again cannot help.
    violates_schema boolean NOT NULL DEFAULT false,
    -- A write with a lower version does not supersede this one, however late it arrives.
    source_version  bigint,
    -- What a replay does. Null if it cannot be replayed.
    operation       text CHECK (operation IN ('upsert', 'patch', 'patch_or_create', 'delete', 'resend')),
    payload         text,
    CHECK ((collection_id IS NOT NULL) = (operation IS NOT DISTINCT FROM 'resend')),
    CHECK (collection_id IS NOT NULL OR job_id IS NOT NULL)
);
CREATE UNIQUE INDEX dead_letters_rejections ON dead_letters (collection_id, document_id)
    WHERE collection_id IS NOT NULL;
CREATE INDEX dead_letters_by_receipt ON dead_letters (index_id, job_id, position)
    WHERE job_id IS NOT NULL;
CREATE INDEX dead_letters_by_document ON dead_letters (index_id, document_id);

INSERT INTO dead_letters
    (index_id, document_id, job_id, position, failed_at, errors, source_version, operation, payload)
SELECT index_id, document_id, job_id, position, failed_at, errors, source_version, operation, payload
FROM failures WHERE open AND operation IS DISTINCT FROM 'reproject';

-- A reindex that has switched has yet to send these again, and to report those that fail.
INSERT INTO dead_letters (index_id, document_id, collection_id, operation, errors)
SELECT r.index_id, v.document_id, v.collection_id, 'resend',
       coalesce(v.errors, '[{"code":"rejected","message":"Typesense did not take the document"}]')
FROM runs r JOIN revisits v USING (collection_id)
WHERE r.ended_at IS NULL AND r.state::json ->> 'stage' = 'report'
  AND v.document_id > r.state::json ->> 'after';

INSERT INTO dead_letters (index_id, document_id, collection_id, operation, errors)
SELECT c.index_id, v.document_id, c.id, 'resend', v.errors
FROM revisits v
JOIN collections c ON c.id = v.collection_id AND c.state = 'building'
JOIN documents d ON d.index_id = c.index_id AND d.id = v.document_id AND d.hash = v.hash
WHERE v.errors IS NOT NULL;

INSERT INTO dead_letters
    (index_id, document_id, collection_id, operation, job_id, position, failed_at, errors, violates_schema)
SELECT d.index_id, d.id, c.id, 'resend', f.job_id, f.position, coalesce(f.failed_at, clock()),
       coalesce(f.errors, '[{"code":"rejected","message":"Typesense did not take the document"}]'),
       -- The fourth piece of the errors' JSON, between quotation marks, is the first code.
       coalesce(split_part(f.errors, '"', 4)
                NOT IN ('rejected', 'retries_exhausted', 'embedding_failed'), false)
FROM documents d
JOIN collections c ON c.index_id = d.index_id AND c.state = 'live'
LEFT JOIN LATERAL (
    SELECT * FROM failures
    WHERE index_id = d.index_id AND document_id = d.id AND open AND operation = 'reproject'
    ORDER BY job_id DESC, position DESC LIMIT 1
) f ON true
WHERE d.rejected
ON CONFLICT DO NOTHING;

DROP TABLE revisits;
ALTER TABLE documents DROP rejected;

-- The outcome of each write that failed. It never changes, and goes when its job does.
ALTER TABLE failures RENAME TO failed_receipts;
ALTER INDEX failures_pkey RENAME TO failed_receipts_pkey;
ALTER TABLE failed_receipts DROP index_id, DROP open, DROP source_version, DROP operation, DROP payload;

-- A run's state names its kind and, for a reindex, its collection: `RunState` in the code.
UPDATE runs SET state = (state::jsonb || jsonb_strip_nulls(jsonb_build_object(
    'kind', kind, 'collection', 'col_' || replace(collection_id::text, '-', ''))))::text;
ALTER TABLE runs
    DROP collection_id,
    -- How many times the present step has been started.
    ADD attempts smallint NOT NULL DEFAULT 0;
