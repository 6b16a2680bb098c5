-- How many documents an index has, and how many of its writes are pending.
CREATE OR REPLACE FUNCTION counts_of(of_index uuid) RETURNS TABLE (documents bigint, backlog bigint)
LANGUAGE sql STABLE AS $$
    SELECT coalesce(sum(documents), 0)::bigint, coalesce(sum(backlog), 0)::bigint
    FROM index_counts WHERE index_id = of_index
$$;

-- Changes an index's counts for the holder of its lease. A request's are changed by `charge`.
CREATE OR REPLACE FUNCTION change_counts(of_index uuid, growth bigint, queued bigint) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    UPDATE index_counts SET documents = documents + growth, backlog = backlog + queued
    WHERE index_id = of_index AND stripe = 0;
END $$;

-- If an index has no backlog, sets each of its stripes to zero, so that a sum over the organization's
-- backlog passes it by. The caller holds the index's lease, and its schedule lock exclusively.
CREATE OR REPLACE FUNCTION clear_empty_backlog(of_index uuid) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    UPDATE index_counts SET backlog = 0
    WHERE index_id = of_index AND backlog <> 0 AND (SELECT backlog = 0 FROM counts_of(of_index));
END $$;
