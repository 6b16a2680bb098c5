-- The webhooks that have pending deliveries, and when each can next be claimed. It takes one probe for each
-- of them, however many deliveries one has.
CREATE OR REPLACE FUNCTION webhooks_with_work() RETURNS TABLE (id uuid, claimable_at timestamptz, is_held boolean)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE heads AS (
        (SELECT webhook_id, due_at FROM deliveries WHERE due_at IS NOT NULL ORDER BY webhook_id, due_at LIMIT 1)
        UNION ALL
        SELECT next.* FROM heads, LATERAL (
            SELECT webhook_id, due_at FROM deliveries WHERE due_at IS NOT NULL AND webhook_id > heads.webhook_id
            ORDER BY webhook_id, due_at LIMIT 1) next
    )
    SELECT w.id, greatest(due_at, w.available_at), w.token IS NOT NULL AND w.available_at > clock()
    FROM heads, LATERAL (SELECT * FROM webhooks WHERE webhooks.id = webhook_id LIMIT 1) w
    WHERE w.deleted_at IS NULL AND (SELECT deleted_at IS NULL FROM organizations o WHERE o.id = w.organization_id);
END $$;
