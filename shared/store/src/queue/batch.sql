-- The oldest due tasks of each lane in turn, with repairs as the last lane, and each one's document.
-- Only the live collection takes writes. Nothing is read while Typesense lacks a field that has been
-- added or found. A document's tasks come together, and only the first has its body. The document that
-- passes `most_bytes` is the last.
CREATE OR REPLACE FUNCTION read_due_tasks(
    of_index uuid, of_collection uuid, half integer, most_tasks bigint, most_bytes bigint
) RETURNS TABLE (
    document_id text, attempts smallint,
    job_id uuid, "position" integer, lane text, queued_at timestamptz, deferred boolean, first_position integer,
    awaited_by uuid, reason text, passes smallint, revision integer,
    body text, hash bytea, writer_job uuid, writer_position integer, rejected boolean, bytes_before bigint
) LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH target AS (
        SELECT state FROM collections WHERE id = of_collection AND (applied_schema IS NULL OR health <> 'ready')
    ), due AS (
        SELECT head.*, NULL AS reason, NULL::smallint AS passes, NULL::int AS revision
        FROM unnest(ARRAY['small', 'bulk', 'retry']::lane[]) AS each_lane, LATERAL (
            SELECT row_number() OVER () AS place, * FROM (
                SELECT document_id, attempts, job_id, position, lane, queued_at, deferred, first_position,
                       awaited_by
                FROM (SELECT * FROM outbox
                      WHERE index_id = of_index AND lane = each_lane AND due_at <= clock()
                        AND (SELECT state = 'live' FROM target)
                      ORDER BY due_at OFFSET 0) oldest_first,
                     unnest(positions, document_ids) AS w (position, document_id)
                -- Without this, a half that has nothing due would read all of the other's writes.
                LIMIT 4 * most_tasks
            ) writes
            WHERE half IS NULL OR hashtext(document_id) & 1 = half LIMIT most_tasks
        ) head
        UNION ALL (
            SELECT row_number() OVER (), document_id, attempts, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                   reason, passes, revision
            FROM (SELECT * FROM repairs
                  WHERE collection_id = of_collection AND due_at <= clock() AND EXISTS (SELECT FROM target)
                  ORDER BY due_at LIMIT 4 * most_tasks) oldest_first
            WHERE half IS NULL OR hashtext(document_id) & 1 = half LIMIT most_tasks
        )
        ORDER BY place, lane LIMIT most_tasks
    ), by_document AS (
        SELECT *, min(number) OVER (PARTITION BY document_id COLLATE "C") AS first_number
        FROM (SELECT *, row_number() OVER () AS number FROM due) numbered
    )
    SELECT document_id, attempts, job_id, position, lane::text, queued_at, deferred, first_position,
           awaited_by, reason, passes, revision, body, hash, writer_job, writer_position,
           (SELECT true FROM dead_letters WHERE collection_id = of_collection
              AND document_id = measured.document_id) IS NOT NULL,
           bytes_before
    FROM (
        SELECT due.*, d.*,
               coalesce(sum(octet_length(body)) OVER (
                   ORDER BY first_number GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS bytes_before
        FROM (SELECT * FROM by_document ORDER BY first_number, number) due
        LEFT JOIN LATERAL (
            SELECT body, hash, job_id AS writer_job, position AS writer_position FROM documents
            WHERE index_id = of_index AND id = due.document_id AND number = first_number LIMIT 1
        ) d ON true
    ) measured WHERE bytes_before < most_bytes
    ORDER BY first_number, number;
END $$;
