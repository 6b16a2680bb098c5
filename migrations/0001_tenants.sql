-- Every statement reads the time here, so all instances agree on it and a test can move it.
CREATE FUNCTION clock() RETURNS timestamptz
LANGUAGE sql STABLE AS 'SELECT statement_timestamp()';

-- A null limit is no limit, and an organization with no plan has none at all.
CREATE TABLE plans (
    name                  text PRIMARY KEY CHECK (name <> ''),
    monthly_writes        bigint CHECK (monthly_writes >= 0),
    documents             bigint CHECK (documents >= 0),
    indexes               bigint CHECK (indexes >= 0),
    -- For each key, unless the key's own limit is lower.
    rate_limit_per_minute integer CHECK (rate_limit_per_minute > 0),
    -- Null leaves the deployment's own cap.
    backlog               bigint CHECK (backlog > 0)
);

CREATE TABLE organizations (
    id           uuid PRIMARY KEY,
    short_id     text NOT NULL UNIQUE,
    name         text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT clock(),
    deleted_at   timestamptz,
    last_turn_at timestamptz NOT NULL DEFAULT '-infinity',
    plan         text REFERENCES plans ON UPDATE CASCADE,
    -- Writes that may be made past the plan's. It always equals the sum of the ledger.
    wallet       bigint NOT NULL DEFAULT 0 CHECK (wallet >= 0)
);

CREATE TABLE api_keys (
    id              uuid PRIMARY KEY,
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name            text NOT NULL,
    hash            bytea NOT NULL UNIQUE CHECK (length(hash) = 32),
    scopes          text[] NOT NULL CHECK (scopes <@ '{admin,ingest,search}'),
    created_at      timestamptz NOT NULL DEFAULT clock(),
    -- Each of these narrows the key when it is set.
    index_id              uuid,
    rate_limit_per_minute integer CHECK (rate_limit_per_minute > 0),
    allowed_origins       text[],
    expires_at            timestamptz
);
CREATE INDEX api_keys_by_organization ON api_keys (organization_id, id);

-- Changing its row for the month is what puts one organization's charges in order.
CREATE TABLE usage (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    month           date NOT NULL,
    writes          bigint NOT NULL,
    -- Those of them that the wallet paid for.
    overage         bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (organization_id, month)
) WITH (fillfactor = 50);

CREATE TABLE ledger (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    -- Taken under the wallet's lock, so it orders one organization's entries.
    number          bigint GENERATED ALWAYS AS IDENTITY,
    created_at      timestamptz NOT NULL DEFAULT clock(),
    amount          bigint NOT NULL,
    balance         bigint NOT NULL,
    -- The job that spent it, or the operator's note on a top-up.
    job_id          uuid,
    note            text,
    PRIMARY KEY (organization_id, number)
);

CREATE FUNCTION this_month() RETURNS date
LANGUAGE sql STABLE AS $$ SELECT date_trunc('month', clock() AT TIME ZONE 'UTC')::date $$;

-- The last step of accepting a request, after its tally has moved. It aborts the whole transaction
-- if a limit is passed, and returns a warning if one is near.
CREATE FUNCTION charge(
    payer uuid, job uuid, charged bigint, growth bigint, queued bigint, default_cap bigint
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    terms plans;
    used bigint;
    over bigint;
    held bigint;
    waiting bigint;
    funds bigint;
BEGIN
    -- Each statement after this one sees every charge that came before.
    INSERT INTO usage AS u VALUES (payer, this_month(), charged)
    ON CONFLICT (organization_id, month) DO UPDATE SET writes = u.writes + charged
    RETURNING u.writes - u.overage INTO used;
    SELECT p.* INTO terms FROM organizations o JOIN plans p ON p.name = o.plan WHERE o.id = payer;

    IF growth > 0 AND terms.documents IS NOT NULL THEN
        SELECT sum(t.documents) INTO held FROM indexes i JOIN tallies t ON t.index_id = i.id
        WHERE i.organization_id = payer AND i.deleted_at IS NULL;
        IF held > terms.documents THEN
            RAISE 'the plan allows % documents, and this request would make %', terms.documents, held
            USING ERRCODE = 'PS002';
        END IF;
    END IF;

    over := least(charged, used - coalesce(terms.monthly_writes, used));
    IF over > 0 THEN
        UPDATE organizations SET wallet = wallet - over WHERE id = payer AND wallet >= over
        RETURNING wallet INTO funds;
        IF NOT FOUND THEN
            RAISE 'the request has % writes; % are left of the plan''s % a month, and % in the wallet',
                charged, charged - over, terms.monthly_writes,
                (SELECT wallet FROM organizations WHERE id = payer)
            USING ERRCODE = 'PS002';
        END IF;
        UPDATE usage SET overage = overage + over
        WHERE organization_id = payer AND month = this_month();
        INSERT INTO ledger (organization_id, amount, balance, job_id)
        VALUES (payer, -over, funds, job);
    END IF;

    -- With nothing else waiting, a request passes whatever its size: it could never fit later.
    SELECT sum(backlog) INTO waiting FROM tallies WHERE organization_id = payer AND due_at IS NOT NULL;
    IF waiting > greatest(queued, coalesce(terms.backlog, default_cap)) THEN
        RAISE '% writes are waiting already, and the cap is %',
            waiting - queued, coalesce(terms.backlog, default_cap)
        USING ERRCODE = 'PS003';
    END IF;

    RETURN nullif(concat_ws(', ',
        CASE WHEN used >= 0.8 * terms.monthly_writes
             THEN format('writes=%s/%s', least(used, terms.monthly_writes), terms.monthly_writes) END,
        CASE WHEN held >= 0.8 * terms.documents
             THEN format('documents=%s/%s', held, terms.documents) END), '');
END $$;

-- Unlogged, so that counting a search waits for no disk. A crash only forgives one minute.
CREATE UNLOGGED TABLE rate_buckets (
    -- No foreign key, which would fail or deadlock a request whose key is being revoked.
    key_id   uuid NOT NULL,
    second   bigint NOT NULL,
    -- A bucket counts until a minute after its last request, so no minute ever holds too many.
    last_at  timestamptz NOT NULL,
    requests integer NOT NULL,
    PRIMARY KEY (key_id, second)
) WITH (fillfactor = 50);

-- Counts a request unless the window is full, which it reports as -1 remaining.
CREATE FUNCTION count_request(of_key uuid, allowed integer, OUT remaining integer, OUT reset integer)
LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1, uuid_hash(of_key));
    DELETE FROM rate_buckets WHERE key_id = of_key AND last_at <= clock() - interval '1 minute';
    SELECT greatest(allowed - coalesce(sum(requests), 0), 0) - 1,
           least(60, ceil(60 - extract(epoch FROM clock() - coalesce(min(last_at), clock()))))
    INTO remaining, reset FROM rate_buckets WHERE key_id = of_key;
    IF remaining >= 0 THEN
        INSERT INTO rate_buckets AS b VALUES (of_key, floor(extract(epoch FROM clock())), clock(), 1)
        ON CONFLICT (key_id, second)
        DO UPDATE SET requests = b.requests + 1, last_at = greatest(b.last_at, clock());
    END IF;
END $$;
