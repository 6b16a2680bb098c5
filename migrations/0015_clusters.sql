DROP VIEW IF EXISTS index_records CASCADE;
DROP FUNCTION IF EXISTS authenticate, claim_next_index, read_gate;

-- The Typesense clusters. No key is stored here, only where a process finds it.
CREATE TABLE clusters (
    id                 uuid PRIMARY KEY,
    name               text COLLATE "C" NOT NULL,
    -- Its nodes and the source of its key, as JSON. Null means each process's TYPESENSE_URL and key.
    address            text,
    address_changed_at timestamptz NOT NULL DEFAULT clock(),
    -- Whether new organizations may be placed here.
    is_open            boolean NOT NULL DEFAULT true,
    is_paused          boolean NOT NULL DEFAULT false,
    draining_to        uuid REFERENCES clusters ON DELETE SET NULL,
    -- The memory that the operator allows it. Null means all of its machine's.
    capacity_bytes     bigint CHECK (capacity_bytes > 0),
    -- A removed cluster keeps its row until its last collections have been dropped.
    removed_at         timestamptz,

    -- The name of the mark by which its Typesense is recognized, and when and at which nodes that
    -- was last written.
    mark               uuid,
    marked_at          timestamptz,
    marked_nodes       text[] NOT NULL DEFAULT '{}',
    -- The nodes at which an API process last looked for it, and when.
    api_nodes          text[] NOT NULL DEFAULT '{}',
    api_checked_at     timestamptz,

    -- What a worker last read from it.
    checked_at         timestamptz,
    version            text,
    used_bytes         bigint,
    machine_bytes      bigint
) WITH (fillfactor = 50);
CREATE INDEX clusters_paused ON clusters (id) WHERE is_paused;
CREATE UNIQUE INDEX clusters_by_name ON clusters (name) WHERE removed_at IS NULL;

INSERT INTO clusters (id, name) VALUES ('00000000-0000-0000-0000-000000000000', 'default');

-- Why the API or the worker could not use a cluster when it last looked.
CREATE TABLE cluster_faults (
    cluster_id  uuid NOT NULL REFERENCES clusters ON DELETE CASCADE,
    role        text NOT NULL CHECK (role IN ('api', 'worker')),
    -- Each API process reports for itself, since searches fail if any one has a fault. Workers share a row.
    process_id  uuid NOT NULL,
    -- A Typesense answered, and it is not this cluster's.
    is_mismatch boolean NOT NULL,
    message     text NOT NULL,
    noted_at    timestamptz NOT NULL DEFAULT clock(),
    PRIMARY KEY (cluster_id, process_id)
);

ALTER TABLE organizations
    -- Where its new indexes are created.
    ADD cluster_id uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000' REFERENCES clusters,
    ADD is_paused boolean NOT NULL DEFAULT false;
CREATE INDEX organizations_by_cluster ON organizations (cluster_id);

ALTER TABLE collections
    ADD cluster_id uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000' REFERENCES clusters,
    DROP CONSTRAINT collections_health_check,
    ADD CONSTRAINT collections_health_check CHECK (health IN ('new', 'ready', 'flawed', 'lost', 'asleep'));
CREATE INDEX collections_by_cluster ON collections (cluster_id, drop_at);
DROP INDEX collections_retired;

-- The move of one organization to a cluster. Each of its indexes gets a run.
CREATE TABLE moves (
    id              uuid PRIMARY KEY,
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    source_id       uuid NOT NULL REFERENCES clusters ON DELETE CASCADE,
    target_id       uuid NOT NULL REFERENCES clusters ON DELETE CASCADE,
    state           text NOT NULL DEFAULT 'copying'
                    CHECK (state IN ('copying', 'switching', 'complete', 'failed', 'cancelled')),
    -- It only brings back the indexes that an earlier move has left on its target.
    is_return       boolean NOT NULL DEFAULT false,
    error           text CHECK ((error IS NOT NULL) = (state = 'failed')),
    created_at      timestamptz NOT NULL DEFAULT clock(),
    ended_at        timestamptz CHECK ((ended_at IS NULL) = (state IN ('copying', 'switching')))
);
CREATE UNIQUE INDEX moves_under_way ON moves (organization_id) WHERE ended_at IS NULL;
CREATE INDEX moves_by_target ON moves (target_id, created_at, id) WHERE ended_at IS NULL;
CREATE INDEX moves_by_organization ON moves (organization_id, created_at);
CREATE INDEX moves_by_end ON moves (ended_at);

ALTER TABLE runs ADD move_id uuid;
CREATE INDEX runs_by_move ON runs (move_id, ended_at) WHERE move_id IS NOT NULL;

-- How many seconds an index may go without a search before it sleeps. Null means for ever.
ALTER TABLE plans ADD sleep_after bigint CHECK (sleep_after > 0);
CREATE INDEX organizations_by_plan ON organizations (plan);

-- The index counts as searched up to this time, which is set a little ahead so that few searches
-- have to change it.
ALTER TABLE indexes ADD searched_until timestamptz NOT NULL DEFAULT clock();

ALTER TABLE api_keys ADD last_used_at timestamptz;
