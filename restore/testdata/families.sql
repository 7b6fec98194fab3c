-- Tables with children: at several levels, in other schemas, with two parents, and under awkward names.
CREATE SCHEMA store;
CREATE FUNCTION ok(text) RETURNS bool LANGUAGE sql AS 'SELECT true';
CREATE TABLE visits (id int, who text CHECK (ok(who)));
CREATE TABLE tagged (tag text);
CREATE TABLE store."INHERITS (""x"")" (PRIMARY KEY (id)) INHERITS (visits);
CREATE TABLE "both" (own int) INHERITS (tagged, visits);
INSERT INTO visits VALUES (1);
INSERT INTO store."INHERITS (""x"")" VALUES (2);
INSERT INTO "both" (id) VALUES (3);
INSERT INTO tagged VALUES ('own');

CREATE TABLE log (id serial, k int) PARTITION BY LIST (k);
CREATE TABLE first PARTITION OF log FOR VALUES IN (1);
CREATE TABLE "a
b" PARTITION OF log FOR VALUES IN (2);
CREATE TABLE middle PARTITION OF log FOR VALUES IN (3) PARTITION BY LIST (id);
CREATE TABLE store.last PARTITION OF middle DEFAULT;
INSERT INTO log (k) VALUES (1), (2), (3);
