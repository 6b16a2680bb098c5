-- Queues repairs for documents whose import may land after a newer one: in one collection, or in all
-- that the index has in use. The caller has locked the index's lease.
--
-- A document has one such repair, which starts over. If each unanswered repair added another, they
-- would multiply just when Typesense is struggling.
CREATE OR REPLACE FUNCTION repair_late_imports(of_index uuid, only_in uuid, ids text[], pause interval)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF cardinality(ids) > 0 THEN
        INSERT INTO repairs AS r (collection_id, document_id, reason, due_at)
        SELECT DISTINCT c.id, unnest(ids), 'late_import', clock() + pause FROM collections c
        WHERE c.index_id = of_index AND c.state <> 'retired' AND coalesce(c.id = only_in, true)
        ON CONFLICT (collection_id, document_id, reason) DO UPDATE
        SET passes = 0, revision = r.revision + 1,
            due_at = greatest(excluded.due_at, CASE WHEN r.attempts > 0 THEN r.due_at END);
    END IF;
END $$;
