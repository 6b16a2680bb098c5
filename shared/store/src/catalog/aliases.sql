-- Whether searches of an index see every write and every rule that was accepted up to a time. A
-- write in any lane but `retry` is due from the moment when it was queued.
CREATE OR REPLACE FUNCTION has_caught_up(of_index uuid, up_to timestamptz) RETURNS boolean
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    RETURN NOT EXISTS (SELECT FROM outbox WHERE index_id = of_index
                         AND lane = ANY ('{small,bulk,waiting}') AND due_at <= up_to)
       AND NOT EXISTS (SELECT FROM outbox WHERE index_id = of_index AND lane = 'retry' AND queued_at <= up_to)
       AND NOT EXISTS (SELECT FROM runs r WHERE index_id = of_index AND ended_at IS NULL AND kind = 'rule'
                         AND (SELECT created_at <= up_to FROM jobs WHERE id = r.job_id));
END $$;

-- The index that serves an alias's searches: its target once that has caught up with the move, and
-- until then the index that served them before. Null if there is no such index.
CREATE OR REPLACE FUNCTION serving_index(alias aliases) RETURNS uuid
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT CASE WHEN has_caught_up(id, alias.moved_at) THEN id ELSE alias.previous_index END
            FROM indexes
            WHERE organization_id = alias.organization_id AND slug = alias.target_slug AND deleted_at IS NULL);
END $$;
