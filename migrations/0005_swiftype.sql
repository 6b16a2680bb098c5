-- Swiftype's name for a group of indexes.
CREATE TABLE engines (
    id              uuid PRIMARY KEY,
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    slug            text NOT NULL,
    name            text NOT NULL,
    language        text,
    created_at      timestamptz NOT NULL DEFAULT clock(),
    key_id          uuid UNIQUE REFERENCES api_keys ON DELETE SET NULL,
    -- The one kind of key that is kept as it is: it is meant for web pages, and clients read it here.
    key             text NOT NULL,
    UNIQUE (organization_id, slug)
);

-- Its index's slug is what keeps its own unique.
CREATE TABLE document_types (
    index_id  uuid PRIMARY KEY REFERENCES indexes ON DELETE CASCADE,
    engine_id uuid NOT NULL REFERENCES engines ON DELETE CASCADE,
    slug      text NOT NULL,
    name      text NOT NULL
);
CREATE INDEX document_types_by_engine ON document_types (engine_id);
