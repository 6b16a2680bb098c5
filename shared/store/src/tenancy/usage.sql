-- An organization's usage in this month, summed over its stripes.
CREATE OR REPLACE FUNCTION usage_this_month(payer uuid)
RETURNS TABLE (writes bigint, overage bigint, free_bytes bigint) LANGUAGE sql STABLE AS $$
    SELECT coalesce(sum(writes), 0)::bigint, coalesce(sum(overage), 0)::bigint,
           coalesce(sum(free_bytes), 0)::bigint
    FROM usage WHERE organization_id = payer AND month = this_month()
$$;

-- What an organization's limits are compared with. The first two are null where there is no limit.
CREATE OR REPLACE FUNCTION limited_totals(payer uuid, count_writes boolean, count_documents boolean)
RETURNS TABLE (used bigint, stored bigint, waiting bigint) LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN count_writes THEN (SELECT writes - overage FROM usage_this_month(payer)) END,
           CASE WHEN count_documents THEN (
               SELECT sum(documents)::bigint FROM indexes i, counts_of(i.id)
               WHERE i.organization_id = payer AND i.deleted_at IS NULL) END,
           (SELECT coalesce(sum(backlog), 0)::bigint FROM index_counts
            WHERE organization_id = payer AND has_backlog)
$$;

-- Locks the first free one of an organization's 16 stripes of counts, and returns its number. It
-- waits only if none is free.
CREATE OR REPLACE FUNCTION lock_free_stripe(payer uuid) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    awaited integer := pg_backend_pid() % 16;
BEGIN
    FOR stripe IN 0..15 LOOP
        IF pg_try_advisory_xact_lock(stripe_lock(payer, stripe)) THEN
            RETURN stripe + 1;
        END IF;
    END LOOP;
    PERFORM pg_advisory_xact_lock(stripe_lock(payer, awaited));
    RETURN awaited + 1;
END $$;

-- The last step of a request that has written: it requests a turn if any write is queued, and counts
-- the request on its index and its organization. If the request `is_checked`, this aborts the
-- transaction where a limit is passed, and returns a warning where one is near. Requests that share a
-- transaction are charged as one, and `paid_writes` has the share of each of their `jobs`.
--
-- A small request locks one stripe, and so cannot see what up to 15 others are about to commit. That
-- is exact as long as every limit has room for them all. Any other request locks every stripe.
CREATE OR REPLACE FUNCTION charge(
    payer uuid, of_index uuid, jobs uuid[], paid_writes bigint[], growth bigint, queued bigint,
    is_checked boolean, default_cap bigint, OUT needs_wake_up boolean, OUT quota_warning text
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    small constant bigint := 100;
    margin constant bigint := 16 * small;
    charged bigint := 0;
    share bigint;
    limits plans;
    cap bigint;
    own_stripe integer;
    totals record;
    over bigint;
    funds bigint;
BEGIN
    FOREACH share IN ARRAY paid_writes LOOP
        charged := charged + share;
    END LOOP;
    needs_wake_up := CASE WHEN queued > 0 THEN request_turn(of_index, clock()) ELSE false END;
    IF is_checked THEN
        SELECT * INTO limits FROM plans WHERE name = (SELECT plan FROM organizations WHERE id = payer);
        cap := coalesce(limits.backlog, default_cap);
        limits.documents := CASE WHEN growth > 0 THEN limits.documents END;
    END IF;

    IF greatest(queued, charged) <= small THEN
        -- Leaving this block by an error gives the lock back. Two requests that each kept a stripe
        -- while they waited for the others would deadlock.
        BEGIN
            own_stripe := lock_free_stripe(payer);
            SELECT * INTO totals
            FROM limited_totals(payer, limits.monthly_writes IS NOT NULL, limits.documents IS NOT NULL);
            IF totals.used + margin > limits.monthly_writes OR totals.stored + margin > limits.documents
                OR totals.waiting + margin > cap
            THEN
                RAISE 'a limit is near' USING ERRCODE = 'PS005';
            END IF;
        EXCEPTION WHEN SQLSTATE 'PS005' THEN
            own_stripe := NULL;
        END;
    END IF;
    IF own_stripe IS NULL THEN
        PERFORM lock_stripes(payer, NULL);
        own_stripe := 1;
        SELECT * INTO totals
        FROM limited_totals(payer, limits.monthly_writes IS NOT NULL, limits.documents IS NOT NULL);
    END IF;

    IF totals.stored + growth > limits.documents THEN
        RAISE 'the plan allows % documents, and this request would make %',
            limits.documents, totals.stored + growth
        USING ERRCODE = 'PS002';
    END IF;
    over := least(charged, greatest(totals.used + charged - limits.monthly_writes, 0));
    IF over > 0 THEN
        UPDATE organizations SET wallet = wallet - over WHERE id = payer AND wallet >= over
        RETURNING wallet INTO funds;
        IF NOT FOUND THEN
            RAISE 'the request has % writes; % are left of the plan''s % a month, and % in the wallet',
                charged, charged - over, limits.monthly_writes,
                (SELECT wallet FROM organizations WHERE id = payer)
            USING ERRCODE = 'PS002';
        END IF;
        -- The plan pays for the first writes, and the wallet for the last.
        INSERT INTO ledger (organization_id, amount, balance, job_id)
        SELECT payer, -least(writes, over - later), funds + later, job
        FROM (SELECT *, charged - sum(writes) OVER (ORDER BY place) AS later
              FROM unnest(jobs, paid_writes) WITH ORDINALITY AS shares (job, writes, place)) shares
        WHERE writes > 0 AND later < over ORDER BY place;
    END IF;
    -- With nothing else waiting, a lone request passes whatever its size: it could never fit later.
    IF queued > 0 AND (totals.waiting > 0 OR cardinality(jobs) > 1) AND totals.waiting + queued > cap THEN
        RAISE '% writes are waiting already, and the cap is %', totals.waiting, cap USING ERRCODE = 'PS003';
    END IF;

    UPDATE index_counts SET documents = documents + growth, backlog = backlog + queued
    WHERE index_id = of_index AND stripe = own_stripe;
    IF NOT FOUND THEN
        INSERT INTO index_counts (index_id, stripe, organization_id, documents, backlog)
        VALUES (of_index, own_stripe, payer, growth, queued);
    END IF;
    UPDATE usage SET writes = writes + charged, overage = overage + over
    WHERE organization_id = payer AND month = this_month() AND stripe = own_stripe;
    IF NOT FOUND THEN
        INSERT INTO usage (organization_id, month, stripe, writes, overage)
        VALUES (payer, this_month(), own_stripe, charged, over);
    END IF;

    quota_warning := nullif(concat_ws(', ',
        CASE WHEN totals.used + charged >= 0.8 * limits.monthly_writes THEN format('writes=%s/%s',
            least(totals.used + charged, limits.monthly_writes), limits.monthly_writes) END,
        CASE WHEN totals.stored + growth >= 0.8 * limits.documents THEN format('documents=%s/%s',
            totals.stored + growth, limits.documents) END), '');
    IF quota_warning IS NOT NULL THEN
        needs_wake_up := announce_quota(payer, 'writes', totals.used + charged, limits.monthly_writes) OR needs_wake_up;
        needs_wake_up := announce_quota(payer, 'documents', totals.stored + growth, limits.documents) OR needs_wake_up;
    END IF;
END $$;

-- The last step of an undo's or a restore's transaction that has added documents, and has counted them. It
-- aborts the transaction if the plan has no room, even once the run has deleted what it is going to.
CREATE OR REPLACE FUNCTION check_documents(payer uuid, to_be_deleted bigint) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    allowed bigint := (SELECT documents FROM plans WHERE name = (SELECT plan FROM organizations WHERE id = payer));
    total bigint;
BEGIN
    IF allowed IS NULL THEN
        RETURN;
    END IF;
    PERFORM lock_stripes(payer, NULL);
    SELECT stored - to_be_deleted INTO total FROM limited_totals(payer, false, true);
    IF total > allowed THEN
        RAISE 'the plan allows % documents, and going on would make %', allowed, total USING ERRCODE = 'PS002';
    END IF;
    PERFORM announce_quota(payer, 'documents', total, allowed);
END $$;

-- Counts as many of `wanted` texts as the plan has room for, or none if that is under `fewest`, and
-- returns how many it counted.
CREATE OR REPLACE FUNCTION reserve_embeddings(payer uuid, wanted bigint, fewest bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    used bigint;
    allowed bigint;
    granted bigint;
BEGIN
    -- Locks the month's row, so each reservation sees all those before it.
    INSERT INTO embedding_usage AS u SELECT id, this_month(), 0 FROM organizations WHERE id = payer
    ON CONFLICT (organization_id, month) DO UPDATE SET texts = u.texts
    RETURNING u.texts INTO used;
    SELECT p.monthly_embeddings INTO allowed FROM organizations o JOIN plans p ON p.name = o.plan WHERE o.id = payer;
    granted := least(wanted, allowed - used);
    IF granted < fewest THEN
        RETURN 0;
    END IF;
    UPDATE embedding_usage SET texts = texts + granted
    WHERE organization_id = payer AND month = this_month();
    PERFORM announce_quota(payer, 'embeddings', used + granted, allowed);
    RETURN granted;
END $$;
