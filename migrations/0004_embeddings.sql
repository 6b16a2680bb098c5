-- None of these tables has a foreign key: they are large, and are emptied in bounded steps.

CREATE TABLE vectors (
    -- A SHA-256 of the organization, the model, the number of dimensions and the text.
    key             bytea PRIMARY KEY,
    organization_id uuid NOT NULL,
    checked_at      timestamptz NOT NULL DEFAULT clock(),
    -- No document used it at that check. It goes if none does at the next.
    idle            boolean NOT NULL DEFAULT false,
    -- Little-endian 32-bit floats, which do not compress.
    vector          bytea NOT NULL
);
ALTER TABLE vectors ALTER vector SET STORAGE EXTERNAL;
CREATE INDEX vectors_by_check ON vectors (checked_at);
CREATE INDEX vectors_by_organization ON vectors (organization_id);

CREATE TABLE vector_uses (
    collection_id uuid NOT NULL,
    document_id   text COLLATE "C" NOT NULL,
    key           bytea NOT NULL,
    PRIMARY KEY (collection_id, document_id, key)
);
CREATE INDEX vector_uses_by_key ON vector_uses (key);

-- The queue of one embedded field. It has its own lease, so that no worker holds an index while
-- it waits for the provider. Whoever changes its texts or due_at locks the index's lease row first.
CREATE TABLE text_queues (
    collection_id   uuid NOT NULL,
    field           text NOT NULL,
    index_id        uuid NOT NULL,
    organization_id uuid NOT NULL,
    model           text NOT NULL,
    dimensions      integer NOT NULL,
    -- Null when it has no text to embed.
    due_at          timestamptz,
    token           uuid,
    -- While held, the lease's expiry; otherwise the end of any backoff.
    available_at    timestamptz NOT NULL DEFAULT '-infinity',
    last_turn_at    timestamptz NOT NULL DEFAULT '-infinity',
    outages         integer NOT NULL DEFAULT 0,
    -- Set while calls are being halved.
    call_limit      integer CHECK (call_limit > 0),
    last_error      text,
    -- When the provider last served a whole turn.
    served_at       timestamptz,
    PRIMARY KEY (collection_id, field)
) WITH (fillfactor = 50);
CREATE INDEX text_queues_due ON text_queues (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX text_queues_by_index ON text_queues (index_id);
CREATE INDEX text_queues_by_organization ON text_queues (organization_id, last_turn_at);

-- Most urgent first. A refused text is kept until its document's next turn has seen why.
CREATE TYPE text_lane AS ENUM ('live', 'bulk', 'reindex', 'refused');

-- Every waiting write and revisit has a row here, and whatever takes the row away frees them.
CREATE TABLE texts (
    index_id      uuid NOT NULL,
    collection_id uuid NOT NULL,
    due_at        timestamptz NOT NULL DEFAULT clock(),
    lane          text_lane NOT NULL,
    attempts      smallint NOT NULL DEFAULT 0,
    document_id   text COLLATE "C" NOT NULL,
    field         text NOT NULL,
    key           bytea NOT NULL,
    text          text NOT NULL,
    refusal       text CHECK ((refusal IS NOT NULL) = (lane = 'refused')),
    PRIMARY KEY (index_id, document_id, collection_id, field)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX texts_due ON texts (collection_id, field, lane, due_at);
