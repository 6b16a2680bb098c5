DROP FUNCTION IF EXISTS accept_in_one_call, insert_job, read_gate, store_documents;

-- When its content last changed, if that was before `updated_at`: only its source version has moved since.
ALTER TABLE documents ADD changed_at timestamptz;

-- The states of documents that an update or a delete has replaced.
CREATE TABLE history (
    index_id    uuid NOT NULL,
    written_at  timestamptz NOT NULL,
    replaced_at timestamptz NOT NULL,
    -- The jobs of those two writes.
    written_by  uuid,
    replaced_by uuid NOT NULL,
    document_id text COLLATE "C" NOT NULL,
    hash        bytea NOT NULL,
    body        text NOT NULL
);
CREATE INDEX history_by_document ON history (index_id, document_id, replaced_at);
CREATE INDEX history_by_age ON history (index_id, replaced_at);

-- The size of an index's history is the sum of its rows here. A write adds to the stripe of a document
-- lock that it holds, and whatever removes history subtracts from stripe 16.
CREATE TABLE history_sizes (
    index_id uuid NOT NULL REFERENCES indexes ON DELETE CASCADE,
    stripe   smallint NOT NULL,
    bytes    bigint NOT NULL,
    PRIMARY KEY (index_id, stripe)
) WITH (fillfactor = 50);

-- Jobs and history from before this time may have expired. It has one row.
CREATE TABLE retention_horizon (expired_before timestamptz NOT NULL);
INSERT INTO retention_horizon VALUES ('-infinity');

ALTER TABLE indexes
    -- Its own term for history. Null means as long as jobs are kept.
    ADD history_seconds bigint CHECK (history_seconds >= 0),
    -- States that were replaced before this time were never kept, or have gone early.
    ADD history_from timestamptz NOT NULL DEFAULT clock(),
    -- Whether `erasures` or `erased_versions` may have a row for it.
    ADD has_erasures boolean NOT NULL DEFAULT false;

-- Null means a size that follows from the plan's other limits.
ALTER TABLE plans ADD history_bytes bigint CHECK (history_bytes >= 0);

ALTER TABLE jobs
    ADD key_id uuid,
    -- The import that it is a part of, and when that began. Its first jobs may have expired.
    ADD import_id uuid,
    ADD import_started_at timestamptz,
    -- If its request is stored as several jobs, the time of the first of them.
    ADD request_started_at timestamptz,
    -- When it last changed a document, if its request writes in several transactions. While that request
    -- has a further job to store, it is the time by which that will have come.
    ADD wrote_until timestamptz;
CREATE INDEX jobs_by_import ON jobs (import_id, index_id, coalesce(wrote_until, created_at))
    WHERE import_id IS NOT NULL;
CREATE INDEX jobs_by_last_write ON jobs (index_id, wrote_until) WHERE wrote_until IS NOT NULL;

-- An undo or a restore needs its index's history and jobs from this time on.
ALTER TABLE runs ADD needs_history_from timestamptz;

-- The ids that an erasure is removing. No write to one is accepted, and its row goes last of all.
CREATE TABLE erasures (
    job_id      uuid NOT NULL,
    position    integer NOT NULL,
    index_id    uuid NOT NULL REFERENCES indexes ON DELETE CASCADE,
    document_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (job_id, position)
);
CREATE INDEX erasures_by_document ON erasures (index_id, document_id);

-- The last source version of an erased document, under a digest of its id, so that a late write loses.
CREATE TABLE erased_versions (
    index_id       uuid NOT NULL REFERENCES indexes ON DELETE CASCADE,
    id_digest      bytea NOT NULL,
    source_version bigint NOT NULL,
    PRIMARY KEY (index_id, id_digest)
);

-- An erasure goes through these.
CREATE INDEX syncs_by_index ON syncs (index_id);
DROP INDEX vectors_by_organization;
CREATE INDEX vectors_by_organization ON vectors (organization_id, key);
