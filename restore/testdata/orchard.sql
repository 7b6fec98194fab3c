-- A database to take parts of. Its strings, comments, rows and columns look like the names that get changed.
DO $$DECLARE r text; BEGIN
  FOREACH r IN ARRAY ARRAY['grower', 'picker', 'stand_in', 'Stand "in"; 2'] LOOP
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = r) THEN EXECUTE format('CREATE ROLE %I', r); END IF;
  END LOOP;
END$$;
CREATE SCHEMA farm AUTHORIZATION grower;
CREATE SCHEMA lib;
CREATE SCHEMA unused;
CREATE EXTENSION citext SCHEMA lib;
CREATE EXTENSION hstore SCHEMA unused;
CREATE TYPE lib.ripeness AS ENUM ('green', 'ripe');
ALTER TYPE lib.ripeness OWNER TO grower;
COMMENT ON TYPE lib.ripeness IS 'as dumped';
CREATE TYPE lib.spare AS ENUM ();
CREATE FUNCTION lib.positive(n int, VARIADIC rest text[] DEFAULT '{}') RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT n > 0';
REVOKE ALL ON FUNCTION lib.positive FROM PUBLIC;
CREATE DOMAIN lib.grams AS int CHECK (lib.positive(VALUE));
CREATE FUNCTION lib.helper() RETURNS text LANGUAGE sql AS $q$SELECT 'stamped'$q$;
CREATE FUNCTION farm.stamp() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN /* farm.fruit, OWNER TO grower */ NEW.note := lib.helper(); RETURN NEW; END$$;
-- It shares its name with a table.
CREATE FUNCTION farm.fruit(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
CREATE SEQUENCE farm.ticket START 500;

CREATE TABLE farm.tree (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name lib.citext UNIQUE, parent int REFERENCES farm.tree,
  twice int GENERATED ALWAYS AS (id * 2) STORED);
INSERT INTO farm.tree (name, parent) VALUES ('Apple', 3), ('Pear', NULL), ('Quince', NULL);
CREATE TABLE farm.fruit (id serial PRIMARY KEY, tree int REFERENCES farm.tree, state lib.ripeness, weight lib.grams,
  ticket int DEFAULT nextval('farm.ticket'), grower text DEFAULT 'farm.fruit', note text CHECK (farm.fruit(1) = 1 AND lib.positive(2) AND note <> 'GRANT ALL TO grower'));
INSERT INTO farm.fruit (tree, state, weight, note)
  SELECT 1 + g % 3, 'ripe', g, E'INSERT INTO farm.fruit VALUES (1);\nALTER TABLE farm.fruit OWNER TO grower;' FROM generate_series(1, 30) g;
CREATE INDEX fruit_state ON farm.fruit (state) WHERE note <> 'farm.fruit';
CREATE STATISTICS farm.fruit_stats ON tree, state FROM farm.fruit;
CREATE TRIGGER stamp BEFORE UPDATE ON farm.fruit FOR EACH ROW EXECUTE FUNCTION farm.stamp();
ALTER TABLE farm.fruit OWNER TO grower, ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON farm.fruit TO picker, grower USING (grower = 'grower');
COMMENT ON TABLE farm.fruit IS 'ON TABLE farm.fruit TO grower';
COMMENT ON COLUMN farm.fruit.grower IS 'grower';
COMMENT ON INDEX farm.fruit_state IS 'farm.fruit_state';
COMMENT ON TRIGGER stamp ON farm.fruit IS 'a trigger';
COMMENT ON CONSTRAINT fruit_tree_fkey ON farm.fruit IS 'a key';
GRANT SELECT (grower), UPDATE ON farm.fruit TO picker;
CREATE VIEW farm.ripe AS SELECT id FROM farm.fruit;

CREATE TABLE farm.crate (id int, day int, fruit int REFERENCES farm.fruit, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE farm.early PARTITION OF farm.crate FOR VALUES FROM (0) TO (10);
CREATE TABLE farm.late PARTITION OF farm.crate FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
CREATE TABLE lib.latest PARTITION OF farm.late DEFAULT;
CREATE INDEX ON farm.crate (fruit);
INSERT INTO farm.crate SELECT g, g % 20, g FROM generate_series(1, 30) g;
ANALYZE;
