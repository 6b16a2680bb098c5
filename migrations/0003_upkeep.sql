-- The long work behind a job, which whoever holds the index's lease takes one step further.
CREATE TABLE runs (
    job_id        uuid PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    index_id      uuid NOT NULL,
    kind          text NOT NULL,
    -- What a reindex builds.
    collection_id uuid,
    -- Moves when a request cancels or restarts it, so that a step under way is not saved.
    revision      integer NOT NULL DEFAULT 0,
    -- How many positions of its job it has used, in the outbox or in failures.
    queued        integer NOT NULL DEFAULT 0,
    due_at        timestamptz NOT NULL DEFAULT clock(),
    ended_at      timestamptz,
    state         text NOT NULL,
    error         text CHECK (error IS NULL OR ended_at IS NOT NULL)
) WITH (fillfactor = 50);
CREATE INDEX runs_under_way ON runs (index_id) WHERE ended_at IS NULL;

-- Documents that a collection being built does not hold as they are now.
CREATE TABLE revisits (
    collection_id uuid NOT NULL REFERENCES collections ON DELETE CASCADE,
    document_id   text COLLATE "C" NOT NULL,
    -- It has to be copied again. Otherwise it does not fit, or the live collection rejected it.
    due           boolean NOT NULL,
    -- It is due, and cannot be copied until its vector has come.
    waiting       boolean NOT NULL DEFAULT false,
    attempts      smallint NOT NULL DEFAULT 0,
    -- The content that does not fit, and why.
    hash          bytea,
    errors        text,
    PRIMARY KEY (collection_id, document_id)
);
CREATE INDEX revisits_due ON revisits (collection_id, attempts) WHERE due;
CREATE INDEX revisits_ready ON revisits (collection_id, attempts) WHERE due AND NOT waiting;

CREATE TABLE syncs (
    id              uuid PRIMARY KEY,
    index_id        uuid NOT NULL,
    organization_id uuid NOT NULL,
    key_id          uuid NOT NULL,
    idempotency_key text,
    created_at      timestamptz NOT NULL DEFAULT clock(),
    -- Each page puts it off. It no longer counts once there is a job.
    expires_at      timestamptz NOT NULL,
    -- Documents that were there when it opened and that no write has named since.
    unsent          bigint NOT NULL,
    job_id          uuid UNIQUE,
    ended_at        timestamptz
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX syncs_under_way ON syncs (index_id) WHERE ended_at IS NULL;

CREATE FUNCTION is_open(s syncs) RETURNS boolean
LANGUAGE sql STABLE AS 'SELECT s.ended_at IS NULL AND s.job_id IS NULL AND s.expires_at > clock()';

-- Every id that any write has named since the sync opened, in the sync or not.
CREATE TABLE sync_ids (
    sync_id     uuid NOT NULL,
    document_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (sync_id, document_id)
);

-- A connector is known by its key.
CREATE TABLE connectors (
    index_id         uuid NOT NULL REFERENCES indexes ON DELETE CASCADE,
    key_id           uuid NOT NULL REFERENCES api_keys ON DELETE CASCADE,
    version          text,
    interval_seconds integer,
    heartbeat_at     timestamptz,
    synced_at        timestamptz,
    PRIMARY KEY (index_id, key_id)
);
CREATE INDEX connectors_by_key ON connectors (key_id);

CREATE FUNCTION hold_run(of_job uuid, at_revision integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM runs WHERE job_id = of_job AND revision = at_revision FOR UPDATE;
    IF NOT FOUND THEN
        RAISE 'the run has been cancelled or restarted' USING ERRCODE = 'PS004';
    END IF;
END $$;

-- An index that is newer than the statistics looks small, and each page would then sort all of it.
CREATE FUNCTION walk_in_order() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('enable_bitmapscan', 'off', true),
            set_config('enable_seqscan', 'off', true),
            set_config('jit', 'off', true);
END $$;
