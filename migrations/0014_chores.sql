DROP FUNCTION IF EXISTS authenticate, claim_next_index;

-- No one is waiting for a chore, such as a periodic audit, so other work goes before it.
ALTER TABLE runs ADD is_chore boolean NOT NULL DEFAULT false;

-- When an index next needs a worker for its chores. `due_at` is for all its other work.
ALTER TABLE schedule ADD chore_due_at timestamptz;
CREATE INDEX schedule_chores ON schedule (chore_due_at) WITH (deduplicate_items = off)
WHERE chore_due_at IS NOT NULL;

-- When maintenance last looked for its live collection in Typesense.
ALTER TABLE indexes ADD checked_at timestamptz NOT NULL DEFAULT '-infinity';
CREATE INDEX indexes_by_check ON indexes (checked_at) WITH (deduplicate_items = off)
WHERE deleted_at IS NULL;

CREATE INDEX organizations_deleted ON organizations (id) WHERE deleted_at IS NOT NULL;
