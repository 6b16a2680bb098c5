-- Charges a request to its organization, after the request has changed its index's counts. Aborts
-- the transaction if a limit is passed, and returns a warning if one is near.
CREATE OR REPLACE FUNCTION charge(
    payer uuid, job uuid, charged bigint, growth bigint, queued bigint, default_cap bigint
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    limits plans;
    used bigint;
    over bigint;
    stored bigint;
    waiting bigint;
    funds bigint;
BEGIN
    -- Each statement after this one sees every charge that came before.
    INSERT INTO usage AS u VALUES (payer, this_month(), charged)
    ON CONFLICT (organization_id, month) DO UPDATE SET writes = u.writes + charged
    RETURNING u.writes - u.overage INTO used;
    SELECT p.* INTO limits FROM organizations o JOIN plans p ON p.name = o.plan WHERE o.id = payer;

    IF growth > 0 AND limits.documents IS NOT NULL THEN
        SELECT sum(s.documents) INTO stored FROM indexes i JOIN index_state s ON s.index_id = i.id
        WHERE i.organization_id = payer AND i.deleted_at IS NULL;
        IF stored > limits.documents THEN
            RAISE 'the plan allows % documents, and this request would make %', limits.documents, stored
            USING ERRCODE = 'PS002';
        END IF;
    END IF;

    over := least(charged, used - coalesce(limits.monthly_writes, used));
    IF over > 0 THEN
        UPDATE organizations SET wallet = wallet - over WHERE id = payer AND wallet >= over
        RETURNING wallet INTO funds;
        IF NOT FOUND THEN
            RAISE 'the request has % writes; % are left of the plan''s % a month, and % in the wallet',
                charged, charged - over, limits.monthly_writes,
                (SELECT wallet FROM organizations WHERE id = payer)
            USING ERRCODE = 'PS002';
        END IF;
        UPDATE usage SET overage = overage + over
        WHERE organization_id = payer AND month = this_month();
        INSERT INTO ledger (organization_id, amount, balance, job_id)
        VALUES (payer, -over, funds, job);
    END IF;

    -- With nothing else waiting, a request passes whatever its size: it could never fit later.
    SELECT sum(backlog) INTO waiting FROM index_state WHERE organization_id = payer AND has_backlog;
    IF waiting > greatest(queued, coalesce(limits.backlog, default_cap)) THEN
        RAISE '% writes are waiting already, and the cap is %',
            waiting - queued, coalesce(limits.backlog, default_cap)
        USING ERRCODE = 'PS003';
    END IF;

    RETURN nullif(concat_ws(', ',
        CASE WHEN used >= 0.8 * limits.monthly_writes
             THEN format('writes=%s/%s', least(used, limits.monthly_writes), limits.monthly_writes) END,
        CASE WHEN stored >= 0.8 * limits.documents
             THEN format('documents=%s/%s', stored, limits.documents) END), '');
END $$;

-- Counts as many of `wanted` texts as the plan has room for, or none if that is under `fewest`, and
-- returns how many it counted.
CREATE OR REPLACE FUNCTION reserve_embeddings(payer uuid, wanted bigint, fewest bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    used bigint;
    granted bigint;
BEGIN
    -- Locks the month's row, so each reservation sees all those before it.
    INSERT INTO embedding_usage AS u SELECT id, this_month(), 0 FROM organizations WHERE id = payer
    ON CONFLICT (organization_id, month) DO UPDATE SET texts = u.texts
    RETURNING u.texts INTO used;
    granted := least(wanted, (
        SELECT p.monthly_embeddings - used FROM organizations o JOIN plans p ON p.name = o.plan
        WHERE o.id = payer));
    IF granted < fewest THEN
        RETURN 0;
    END IF;
    UPDATE embedding_usage SET texts = texts + granted
    WHERE organization_id = payer AND month = this_month();
    RETURN granted;
END $$;
