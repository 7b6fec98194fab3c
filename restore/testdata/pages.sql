-- Tables whose pages pgrush writes, and indexes and keys of each kind that it builds and checks.
CREATE TYPE mood AS ENUM ('sad', 'happy');
ALTER TYPE mood ADD VALUE 'middling' BEFORE 'happy';
CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
CREATE DOMAIN code AS varchar(8) CHECK (VALUE <> '');
CREATE DOMAIN codes AS code[];
SELECT setseed(0.25);

CREATE TABLE every_type (
  id int8 PRIMARY KEY, gone int, b bool, s int2, i int4, o oid, f4 float4, f8 float8, n numeric, t text, v varchar(40), c char(6), raw bytea, u uuid,
  d date, tm time, ts timestamp, tz timestamptz, span interval, j json, jb jsonb, ip inet, m mood, p positive, cs codes, ms mood[], loose bpchar
);
INSERT INTO every_type SELECT g, 0, g % 3 = 0, nullif(g % 700 - 350, 7), hashint4(g), hashint4(-g)::oid,
  (ARRAY[random() - 0.5, 0, '-0', 'NaN', 'Infinity', '-Infinity', NULL]::float4[])[1 + g % 7], (ARRAY[random() * -1e300, 0, '-0', 'NaN', random(), NULL]::float8[])[1 + g % 6],
  round((random() * 1e6)::numeric, g % 5), nullif(repeat(E'é\t\\' || g % 97, g % 50), ''), left(md5((g % 900)::text), g % 33), left(md5(g::text), g % 3),
  sha256(g::text::bytea), md5(g::text)::uuid, date '2000-01-01' + hashint4(g) % 9000, time '00:00' + g * interval '7.001 s',
  timestamp '1999-12-31' + g % 999 * interval '1 hour', CASE WHEN g % 9 > 0 THEN timestamptz '2020-01-01 00:00+00' - g * interval '1.5 min' END,
  make_interval(0, g % 3 - 1, 0, g % 61 - 30, g % 49 - 24), json_build_array(g, 'x'), jsonb_build_object('k', g, 'list', jsonb_build_array(1.50, NULL)),
  inet '10.0.0.0' + g, (enum_range(NULL::mood))[1 + g % 4], g, ARRAY['a' || g % 7, NULL]::codes, enum_range(NULL::mood), 'x' || repeat(' ', g % 3)
FROM generate_series(1, 12000) g;
ALTER TABLE every_type DROP gone;
SELECT format('CREATE INDEX ON every_type (%s)', keys) FROM unnest(ARRAY[
  'b', 's', 'i DESC', 'o', 'f4', 'f8 DESC NULLS LAST', 't', 'v varchar_pattern_ops', 'c', 'd', 'tm', 'ts', 'tz NULLS FIRST', 'span', 'm DESC', 'p',
  'b, t DESC, id', 's, m, v, tz', 'v COLLATE "POSIX" DESC, c, f4']) keys \gexec
CREATE UNIQUE INDEX ON every_type (u) WITH (fillfactor = 100);
-- The server's own inserts mix up values that differ only in their blanks, once it has deduplicated them.
CREATE INDEX ON every_type (loose) WITH (deduplicate_items = off);
CREATE INDEX sparse ON every_type (ts) WITH (fillfactor = 10, deduplicate_items = off);
ALTER TABLE every_type ADD UNIQUE (tz), ADD UNIQUE (p, b) DEFERRABLE;
CLUSTER every_type USING every_type_pkey;

CREATE TABLE long_keys (k text, n int) WITH (fillfactor = 40);
INSERT INTO long_keys SELECT repeat('x', 440) || md5((g % 1500)::text), g FROM generate_series(1, 4000) g;
CREATE INDEX ON long_keys (k);
CREATE INDEX ON long_keys (n DESC, k);

CREATE TABLE long_values (id int PRIMARY KEY, words text, noise bytea, outside text, inside text, whole text, list int[], doc jsonb);
ALTER TABLE long_values ALTER outside SET STORAGE EXTERNAL, ALTER inside SET STORAGE MAIN, ALTER whole SET STORAGE PLAIN;
INSERT INTO long_values SELECT g, (SELECT string_agg('word' || hashint4(g * 1000 + k) % 99, ' ') FROM generate_series(1, g * g % 3000) k),
  (SELECT string_agg(sha512((g || '/' || k)::bytea), '') FROM generate_series(1, g % 7 * g % 90) k), repeat('o', g % 5 * 900), repeat(md5(g::text), g % 11 * 200), repeat('w', g % 200),
  ARRAY(SELECT k / 9 FROM generate_series(1, g % 4 * 400) k), (SELECT jsonb_object_agg(k, g) FROM generate_series(1, g % 6 * 100) k)
FROM generate_series(1, 150) g;
INSERT INTO long_values (id, words) VALUES (0, repeat('a very long row ', 200000));

CREATE TABLE narrow (n int2);
INSERT INTO narrow SELECT nullif(g % 3, 0) FROM generate_series(1, 150000) g;
CREATE INDEX ON narrow (n);

CREATE TABLE parent (a int2, b text, m mood, PRIMARY KEY (a, b), UNIQUE (m, a, b));
INSERT INTO parent SELECT g % 100 - 50, 'b' || g / 100, 'sad' FROM generate_series(0, 499) g;
CREATE TABLE child (id int8, a int8, b varchar(9), m mood, up int8 REFERENCES every_type, CHECK (id > 0), FOREIGN KEY (a, b) REFERENCES parent MATCH FULL,
  FOREIGN KEY (b, m, a) REFERENCES parent (b, m, a)) PARTITION BY RANGE (id);
CREATE TABLE child_1 PARTITION OF child FOR VALUES FROM (0) TO (30000);
CREATE TABLE child_2 PARTITION OF child DEFAULT;
INSERT INTO child SELECT g, hashint4(g) % 50, 'b' || g % 5, CASE WHEN g % 2 = 0 THEN 'sad'::mood END, nullif(g % 12000, 0) FROM generate_series(1, 60000) g;
CREATE INDEX ON child (up);
CREATE TABLE tree (id int PRIMARY KEY, up int REFERENCES tree, a int, b text, FOREIGN KEY (a, b) REFERENCES parent);
INSERT INTO tree SELECT g, nullif(g / 2, 0), g % 50, 'b1' FROM generate_series(1, 70000) g;
CREATE TABLE far_apart (id int8 PRIMARY KEY, up int8 REFERENCES far_apart);
INSERT INTO far_apart SELECT hashint8(g)::int8 << 32 | g, hashint8(1)::int8 << 32 | 1 FROM generate_series(1, 500) g;

-- What is left to the server.
CREATE TABLE a_point AS SELECT g AS id, point(g, g) FROM generate_series(1, 10) g;
CREATE TABLE computed (a int, twice int GENERATED ALWAYS AS (2 * a) STORED);
CREATE UNLOGGED TABLE fleeting AS SELECT 1 AS id;
INSERT INTO computed VALUES (1);
CREATE INDEX by_point ON a_point (id);
CREATE INDEX by_numeric ON every_type (n);
CREATE INDEX by_expression ON every_type (lower(t));
CREATE INDEX by_hash ON every_type USING hash (i);
CREATE INDEX by_some ON every_type (i) WHERE b;
CREATE INDEX by_more ON every_type (i) INCLUDE (b);
CREATE INDEX by_long ON long_values (whole, words) WHERE id < 0;
CREATE INDEX by_toasted ON long_values (inside);
