-- A deleted index keeps its row until the worker has emptied every table and dropped its collections.
CREATE TABLE indexes (
    id              uuid PRIMARY KEY,
    organization_id uuid NOT NULL REFERENCES organizations,
    slug            text COLLATE "C" NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT clock(),
    deleted_at      timestamptz,
    audited_at      timestamptz NOT NULL DEFAULT clock(),
    -- The schema that a rollback returns to.
    previous_fields text
);
CREATE UNIQUE INDEX indexes_by_slug ON indexes (organization_id, slug) WHERE deleted_at IS NULL;
CREATE INDEX indexes_by_organization ON indexes (organization_id);
CREATE INDEX indexes_by_audit ON indexes (audited_at) WHERE deleted_at IS NULL;

-- One version of an index in Typesense, where it is named after this id.
CREATE TABLE collections (
    id       uuid PRIMARY KEY,
    index_id uuid NOT NULL REFERENCES indexes ON DELETE CASCADE,
    version  integer NOT NULL,
    state    text NOT NULL CHECK (state IN ('live', 'building', 'retired')),
    fields   text NOT NULL,
    health   text NOT NULL DEFAULT 'new' CHECK (health IN ('new', 'ready', 'flawed', 'lost')),
    -- How many fields at the end of the list Typesense has yet to be told of.
    unapplied integer NOT NULL DEFAULT 0,
    drop_at  timestamptz CHECK ((drop_at IS NOT NULL) = (state = 'retired')),
    UNIQUE (index_id, version)
);
CREATE UNIQUE INDEX collections_live ON collections (index_id) WHERE state = 'live';
CREATE UNIQUE INDEX collections_building ON collections (index_id) WHERE state = 'building';
CREATE INDEX collections_retired ON collections (drop_at) WHERE drop_at IS NOT NULL;

-- Both writers and workers change this row last before they commit, which keeps due_at exact.
CREATE TABLE tallies (
    index_id  uuid PRIMARY KEY REFERENCES indexes ON DELETE CASCADE,
    organization_id uuid NOT NULL,
    documents bigint NOT NULL DEFAULT 0 CHECK (documents >= 0),
    -- Outbox rows that have a receipt.
    backlog   bigint NOT NULL DEFAULT 0 CHECK (backlog >= 0),
    -- When the index next needs a worker; null when it needs none.
    due_at    timestamptz
) WITH (fillfactor = 50);
CREATE INDEX tallies_due ON tallies (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX tallies_busy ON tallies (organization_id) WHERE due_at IS NOT NULL;

-- Apart from tallies so that a claim never skips an index just because a write is committing.
CREATE TABLE leases (
    index_id     uuid PRIMARY KEY REFERENCES indexes ON DELETE CASCADE,
    locked_by    text,
    token        uuid,
    -- While held, the lease's expiry; otherwise the end of any backoff.
    available_at timestamptz NOT NULL DEFAULT '-infinity',
    -- Ids sent to Typesense under this token and not yet settled.
    in_flight    text[] NOT NULL DEFAULT '{}',
    last_turn_at timestamptz NOT NULL DEFAULT '-infinity',
    outages      integer NOT NULL DEFAULT 0,
    -- Set while batches are being halved to find a document that breaks them.
    row_limit    integer CHECK (row_limit > 0),
    last_error   text,
    CHECK ((token IS NULL) = (locked_by IS NULL))
) WITH (fillfactor = 50);
ALTER TABLE leases ALTER in_flight SET STORAGE EXTERNAL;

-- A ring of the last hour's ten-second periods. Only the lease holder writes to it.
CREATE TABLE throughput (
    index_id uuid NOT NULL REFERENCES indexes ON DELETE CASCADE,
    period   bigint NOT NULL,
    complete bigint NOT NULL,
    failed   bigint NOT NULL,
    slot     smallint NOT NULL,
    PRIMARY KEY (index_id, slot)
) WITH (fillfactor = 70);

-- The tables below have no foreign key to indexes: it would be checked once for every document.

CREATE TABLE documents (
    index_id       uuid NOT NULL,
    -- The write that gave it this content. Its outbox row is how we know that it is pending.
    job_id         uuid,
    position       integer,
    -- Typesense did not take this content.
    rejected       boolean NOT NULL DEFAULT false,
    source_version bigint,
    updated_at     timestamptz NOT NULL DEFAULT clock(),
    -- Set on a deleted document with no source version. One with a version is remembered for good.
    forgettable_at timestamptz,
    id             text COLLATE "C" NOT NULL,
    hash           bytea,
    -- Text, because jsonb refuses \u0000, rewrites numbers and costs more. Null once deleted.
    body           text,
    PRIMARY KEY (index_id, id),
    CHECK ((body IS NULL) = (hash IS NULL))
) WITH (fillfactor = 90);
CREATE INDEX documents_forgettable ON documents (forgettable_at) WHERE forgettable_at IS NOT NULL;

-- One row a request. It outlives its index, so that its receipts can still be read.
CREATE TABLE jobs (
    id              uuid PRIMARY KEY,
    organization_id uuid NOT NULL,
    index_id        uuid NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT clock(),
    kind            text NOT NULL,
    document_ids    text[] NOT NULL,
    results         smallint[] NOT NULL,
    idempotency_key text COLLATE "C",
    fingerprint     bytea,
    CHECK (cardinality(document_ids) = cardinality(results)),
    CHECK ((idempotency_key IS NULL) = (fingerprint IS NULL))
);
CREATE INDEX jobs_by_age ON jobs (created_at);
CREATE INDEX jobs_by_index ON jobs (index_id, id);
CREATE UNIQUE INDEX jobs_by_organization ON jobs (organization_id, idempotency_key);

-- A batch draws from each lane in turn, but not from the writes that are waiting for a vector.
-- A repair has no job and no receipt.
CREATE TYPE lane AS ENUM ('live', 'bulk', 'retry', 'repair', 'waiting');

-- One row for each write still to project. It has no payload: the worker reads the current document.
CREATE TABLE outbox (
    job_id      uuid NOT NULL,
    index_id    uuid NOT NULL,
    queued_at   timestamptz NOT NULL DEFAULT clock(),
    due_at      timestamptz NOT NULL DEFAULT clock(),
    position    integer NOT NULL,
    lane        lane NOT NULL,
    attempts    smallint NOT NULL DEFAULT 0,
    -- How many passes a repair has made.
    passes      smallint NOT NULL DEFAULT 0,
    document_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (job_id, position)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX outbox_due ON outbox (index_id, lane, due_at);
CREATE INDEX outbox_waiting ON outbox (index_id, document_id) WHERE lane = 'waiting';
CREATE UNIQUE INDEX outbox_repairs ON outbox (index_id, document_id) WHERE lane = 'repair';

CREATE TABLE failures (
    job_id      uuid NOT NULL REFERENCES jobs ON DELETE CASCADE,
    position    integer NOT NULL,
    index_id    uuid NOT NULL,
    -- Taken under the document's lock, so it orders one document's failures.
    failed_at   timestamptz NOT NULL DEFAULT clock(),
    -- False once a newer write to the document exists. Only open failures are listed or replayed.
    open        boolean NOT NULL,
    -- A write with a lower one is not newer, however late it arrives.
    source_version bigint,
    document_id text COLLATE "C",
    errors      text NOT NULL,
    -- What a replay does; null when there is nothing to replay.
    operation   text CHECK (operation IN ('upsert', 'patch', 'delete', 'reproject')),
    payload     text,
    PRIMARY KEY (job_id, position),
    CHECK (open OR payload IS NULL)
);
CREATE INDEX failures_open ON failures (index_id, job_id, position) WHERE open;
CREATE INDEX failures_open_by_document ON failures (index_id, document_id) WHERE open;

-- Frees the locks of a client that stalls or vanishes. RDS Proxy pins a connection on SET, but not
-- on a function call, and these settings end with the transaction.
CREATE FUNCTION limit_transaction() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', '15s', true),
            set_config('statement_timeout', '20s', true),
            set_config('tcp_keepalives_idle', '10', true),
            set_config('tcp_keepalives_interval', '5', true),
            set_config('tcp_keepalives_count', '3', true);
END $$;

-- The write order. An index's ids fall into 16 stripes, which are locked in ascending order, so an
-- id needs no row to be locked and writers cannot deadlock. Null locks them all.
CREATE FUNCTION lock_documents(index_id uuid, stripes integer[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    FOR stripe IN 0..15 LOOP
        IF stripes IS NULL OR stripe = ANY (stripes) THEN
            PERFORM pg_advisory_xact_lock(uuid_hash_extended(index_id, 0) # stripe);
        END IF;
    END LOOP;
END $$;

-- Locks a lease, or aborts the transaction if it has passed to someone else.
CREATE FUNCTION hold_lease(of_index uuid, with_token uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM leases WHERE index_id = of_index AND token = with_token FOR UPDATE;
    IF NOT FOUND THEN
        RAISE 'the lease has been taken over' USING ERRCODE = 'PS001';
    END IF;
END $$;

-- For ids whose import may land after a newer one. The caller has locked the index's lease row.
--
-- A document has one repair, which starts over. Were each unanswered repair to add another, they
-- would multiply just when Typesense is struggling. It gets a new key, so that a worker who has
-- read the old row cannot settle this one.
CREATE FUNCTION queue_repairs(of_index uuid, new_key uuid, ids text[], seconds float8) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    first_pass timestamptz := clock() + seconds * interval '1 second';
BEGIN
    UPDATE tallies SET due_at = least(due_at, first_pass) WHERE index_id = of_index;
    -- An index that has been removed has no tally, and gets no repairs.
    IF FOUND THEN
        INSERT INTO outbox AS o (job_id, position, index_id, lane, due_at, document_id)
        SELECT new_key, min(n), of_index, 'repair', first_pass, id
        FROM unnest(ids) WITH ORDINALITY AS sent (id, n) GROUP BY id
        ON CONFLICT (index_id, document_id) WHERE lane = 'repair' DO UPDATE
        SET job_id = new_key, position = excluded.position, passes = 0,
            due_at = CASE WHEN o.attempts > 0 THEN greatest(o.due_at, first_pass) ELSE first_pass END;
    END IF;
END $$;
