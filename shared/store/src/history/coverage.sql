-- The time from which an index's history is whole.
CREATE OR REPLACE FUNCTION history_starts_at(of_index uuid) RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT greatest(history_from, (SELECT expired_before FROM retention_horizon),
                            running_clock() - history_seconds * interval '1 second')
            FROM indexes WHERE id = of_index);
END $$;

-- The time from which the undos and restores of an index need its history and jobs, if any is under way.
--
-- Such a run starts under share locks on the rows that say where history starts. Expiry moves those times
-- first, and deletes in a later transaction. So it either sees the run, or the run has seen the new time.
CREATE OR REPLACE FUNCTION history_needed_from(of_index uuid) RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT min(needs_history_from) FROM runs WHERE index_id = of_index AND ended_at IS NULL);
END $$;

-- About what a state takes in `history`, before any compression.
CREATE OR REPLACE FUNCTION history_size(body text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS 'SELECT octet_length(body) + 200::bigint';

-- Takes removed states out of the size of an index's history.
CREATE OR REPLACE FUNCTION shrink_history(of_index uuid, removed bigint) RETURNS void LANGUAGE sql STRICT AS $$
    INSERT INTO history_sizes AS s SELECT id, 16, -removed FROM indexes WHERE id = of_index
    ON CONFLICT (index_id, stripe) DO UPDATE SET bytes = s.bytes - removed
$$;

-- The size of an organization's history, and its plan's limit on that. Unless the plan names one, it has
-- 16 MiB and 8 KiB for each write or document that it includes, or no limit if it limits neither.
CREATE OR REPLACE FUNCTION history_usage(owner uuid) RETURNS TABLE (history_used bigint, history_limit bigint)
LANGUAGE sql STABLE AS $$
    SELECT (SELECT coalesce(sum(bytes), 0)::bigint FROM indexes i JOIN history_sizes s ON s.index_id = i.id
            WHERE i.organization_id = owner AND i.deleted_at IS NULL),
           (SELECT CASE WHEN history_bytes IS NOT NULL THEN history_bytes
                        WHEN included < 1e12 THEN 16777216 + 8192 * included END
            FROM organizations o JOIN plans p ON p.name = o.plan, greatest(monthly_writes, documents) AS included
            WHERE o.id = owner)
$$;
