DROP VIEW IF EXISTS index_records CASCADE;
DROP FUNCTION IF EXISTS accept_in_one_call, authenticate, enqueue, read_due_tasks;

ALTER TABLE indexes
    -- The name that it was given as a collection, if that is no valid slug.
    ADD name text,
    -- The key that last changed its schema or its rules on Typesense's routes, and when.
    ADD changed_by uuid,
    ADD changed_at timestamptz,
    -- A deleted index stays in Typesense until then, because an alias may still lead searches to it.
    ADD kept_until timestamptz;

-- Another name for whichever index has the target's name. The target need not exist.
CREATE TABLE aliases (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name            text COLLATE "C" NOT NULL,
    target_name     text NOT NULL,
    target_slug     text COLLATE "C" NOT NULL,
    moved_at        timestamptz NOT NULL DEFAULT clock(),
    moved_by        uuid NOT NULL,
    -- Serves the alias's searches until the target has all that was written to it before the move.
    previous_index  uuid,
    PRIMARY KEY (organization_id, name)
);
CREATE INDEX aliases_by_previous_index ON aliases (previous_index);

-- The key whose searches wait for these writes. Only writes on Typesense's routes have one.
ALTER TABLE outbox ADD awaited_by uuid;
CREATE INDEX outbox_awaited ON outbox (awaited_by, index_id, queued_at) WHERE awaited_by IS NOT NULL;

-- Set for a refused write in Typesense's format, so that a replay reads it in the same way.
ALTER TABLE dead_letters ADD dirty_values text;

ALTER TABLE api_keys
    -- Its id on Typesense's routes.
    ADD number bigint GENERATED ALWAYS AS IDENTITY,
    -- Its first four characters, by which a scoped search key names it. Null for an older key.
    ADD prefix text COLLATE "C",
    -- It is a search key that is long enough for its hash to verify scoped search keys.
    ADD is_parent boolean NOT NULL DEFAULT false,
    -- The actions and collections of a key that was made on Typesense's routes, as JSON.
    ADD rights text,
    ADD autodelete boolean NOT NULL DEFAULT false;
CREATE INDEX api_keys_by_prefix ON api_keys (prefix) WHERE is_parent;

-- An organization's named sets of synonyms or of curations, as Typesense 30 has them.
CREATE TABLE rule_sets (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    kind            text NOT NULL CHECK (kind IN ('synonym', 'curation')),
    name            text COLLATE "C" NOT NULL,
    PRIMARY KEY (organization_id, kind, name)
);

-- `id` and `body` are those of the copy in `rules` that each index which uses the set gets.
CREATE TABLE rule_set_items (
    organization_id uuid NOT NULL,
    kind            text NOT NULL,
    set_name        text COLLATE "C" NOT NULL,
    id              text COLLATE "C" NOT NULL,
    body            text NOT NULL,
    PRIMARY KEY (organization_id, kind, set_name, id),
    FOREIGN KEY (organization_id, kind, set_name) REFERENCES rule_sets ON DELETE CASCADE
);

CREATE TABLE rule_set_uses (
    index_id        uuid NOT NULL REFERENCES indexes ON DELETE CASCADE,
    organization_id uuid NOT NULL,
    kind            text NOT NULL,
    set_name        text COLLATE "C" NOT NULL,
    PRIMARY KEY (index_id, kind, set_name),
    FOREIGN KEY (organization_id, kind, set_name) REFERENCES rule_sets ON DELETE CASCADE
);
CREATE INDEX rule_set_uses_by_set ON rule_set_uses (organization_id, kind, set_name);

ALTER TABLE rules ADD is_from_set boolean NOT NULL DEFAULT false;
