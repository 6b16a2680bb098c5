DROP VIEW IF EXISTS index_records CASCADE;
DROP FUNCTION IF EXISTS read_gate, accept_in_one_call, authenticate;

-- A schema grows from a list of fields into an object, which also has options and found fields.
ALTER TABLE collections RENAME fields TO schema;
ALTER TABLE collections
    -- Rises with each change to the schema.
    ADD revision integer NOT NULL DEFAULT 0,
    -- The schema that Typesense has been given, while that is an older one.
    ADD applied_schema text,
    -- Typesense has been given the index's rules up to this revision.
    ADD rules_revision bigint NOT NULL DEFAULT 0;

-- Typesense has chosen the types inside these collections' objects. A reindex finds them anew.
UPDATE collections SET
    schema = json_build_object('fields', schema::json, 'options', '{}'::json, 'typed_by_typesense', true),
    applied_schema = CASE WHEN unapplied > 0 THEN json_build_object(
        'fields', (SELECT coalesce(json_agg(field ORDER BY place), '[]')
                   FROM json_array_elements(schema::json) WITH ORDINALITY AS listed (field, place)
                   WHERE place <= json_array_length(schema::json) - unapplied),
        'typed_by_typesense', true) END;
ALTER TABLE collections DROP unapplied;

ALTER TABLE indexes RENAME previous_fields TO previous_schema;
UPDATE indexes SET previous_schema = json_build_object('fields', previous_schema::json)
WHERE previous_schema IS NOT NULL;

-- A revision is drawn under all of the index's document locks, so an index's rise as they commit.
CREATE SEQUENCE rule_revisions;

-- An index's synonyms and curations.
CREATE TABLE rules (
    index_id uuid NOT NULL REFERENCES indexes ON DELETE CASCADE,
    kind     text NOT NULL CHECK (kind IN ('synonym', 'curation')),
    id       text COLLATE "C" NOT NULL,
    -- Null for one that has been deleted, until every collection has been told so.
    body     text,
    revision bigint NOT NULL DEFAULT nextval('rule_revisions'),
    -- The job of its last change.
    job_id   uuid,
    PRIMARY KEY (index_id, kind, id)
);
CREATE INDEX rules_by_revision ON rules (index_id, revision);

-- What has been set for an index and is not in effect in one of its collections.
CREATE TABLE warnings (
    collection_id uuid NOT NULL REFERENCES collections ON DELETE CASCADE,
    subject       text NOT NULL,
    message       text NOT NULL,
    -- The job that fails with it.
    job_id        uuid,
    PRIMARY KEY (collection_id, subject)
);

-- What an organization's searches can name. Penstock applies these itself.
CREATE TABLE search_settings (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    kind            text NOT NULL CHECK (kind IN ('stopwords', 'preset')),
    id              text COLLATE "C" NOT NULL,
    body            text NOT NULL,
    PRIMARY KEY (organization_id, kind, id)
);

ALTER TABLE api_keys ADD hidden_fields text[] NOT NULL DEFAULT '{}';
