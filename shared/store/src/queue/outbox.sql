-- Adds a row with these pending writes of a job.
CREATE OR REPLACE FUNCTION enqueue(
    of_index uuid, job uuid, in_lane text, places integer[], ids text[], awaiting_key uuid
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO outbox (index_id, job_id, deferred, first_position, lane, positions, document_ids, awaited_by)
    VALUES (of_index, job, false, places[1], in_lane::lane, places, ids, awaiting_key);
END $$;

-- Takes writes out of their rows, and deletes the rows that are then empty. The arrays have an item
-- for each write: its row's key, and its position. Each row is found by its key, because a join
-- would trust statistics, and a queue's are always out of date.
CREATE OR REPLACE FUNCTION remove_from_outbox(
    jobs uuid[], are_deferred boolean[], first_positions integer[], places integer[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    WITH touched AS MATERIALIZED (
        SELECT o.ctid AS address, rest.*
        FROM (SELECT job_id, deferred, first_position, array_agg(place) AS positions
              FROM unnest(jobs, are_deferred, first_positions, places)
                   AS leaving (job_id, deferred, first_position, place)
              GROUP BY job_id, deferred, first_position) gone,
        LATERAL (SELECT ctid, positions, document_ids FROM outbox
                 WHERE (job_id, deferred, first_position)
                     = (gone.job_id, gone.deferred, gone.first_position) LIMIT 1) o,
        LATERAL (SELECT array_agg(position) AS positions, array_agg(id) AS document_ids
                 FROM unnest(o.positions, o.document_ids) AS w (position, id)
                 WHERE cardinality(gone.positions) < cardinality(o.positions)
                   AND position NOT IN (SELECT unnest(gone.positions))) rest
    ), emptied AS (
        DELETE FROM outbox WHERE ctid = ANY (ARRAY(SELECT address FROM touched WHERE positions IS NULL))
    )
    UPDATE outbox o
    SET (positions, document_ids) = (SELECT positions, document_ids FROM touched WHERE address = o.ctid)
    WHERE ctid = ANY (ARRAY(SELECT address FROM touched WHERE positions IS NOT NULL));
END $$;

-- Fails about `most` of an index's pending writes, and returns whether it reached that number.
CREATE OR REPLACE FUNCTION fail_pending_writes(of_index uuid, with_errors text, most bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    writes bigint;
    jobs uuid[];
BEGIN
    WITH gone AS (
        DELETE FROM outbox WHERE ctid = ANY (ARRAY(
            SELECT outbox.ctid FROM outbox, unnest(positions) WHERE index_id = of_index LIMIT most))
        RETURNING job_id, positions, document_ids
    ), failed AS (
        INSERT INTO failed_receipts (job_id, position, document_id, errors)
        SELECT job_id, unnest(positions), unnest(document_ids), with_errors FROM gone RETURNING job_id
    )
    SELECT count(*), array_agg(DISTINCT job_id) INTO writes, jobs FROM failed;
    PERFORM change_counts(of_index, 0, -writes), announce_ended_jobs(of_index, jobs);
    RETURN writes >= most;
END $$;

-- Whether a write is pending, as a row of its own to be joined laterally. Mostly its job has no
-- outbox row at all. Otherwise the write is in a deferred row, or in the last shared row that starts
-- at or before it.
CREATE OR REPLACE FUNCTION pending_state(job uuid, place integer) RETURNS TABLE (pending boolean)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN (SELECT true FROM outbox WHERE job_id = job LIMIT 1) THEN
        (SELECT true FROM outbox WHERE job_id = job AND deferred AND first_position = place) IS NOT NULL
        OR (SELECT place = ANY (positions) FROM outbox
            WHERE job_id = job AND NOT deferred AND first_position <= place
            ORDER BY first_position DESC LIMIT 1) IS TRUE
    ELSE false END
$$;
