-- A target in the middle of restoring ledger-format-2.dump, with the kinds of step for part of a table.
-- Never edit this file: it stands for what users have stored.
CREATE SCHEMA pgrush_ledger;
CREATE TABLE pgrush_ledger.run (format int PRIMARY KEY, archive text NOT NULL, options text NOT NULL);
CREATE TABLE pgrush_ledger.step (kind text, dump_id int, row_count bigint NOT NULL, undefined boolean NOT NULL,
  failures bytea NOT NULL, PRIMARY KEY (kind, dump_id));
CREATE UNLOGGED TABLE pgrush_ledger.uptime (intact boolean PRIMARY KEY);
INSERT INTO pgrush_ledger.uptime VALUES (true);
INSERT INTO pgrush_ledger.run VALUES (2,
  '277927ab7bcb4abd454ecbb49cf8422c8e311ed36a2a767ead859926345f1b18',
  '2a0efd7ea960fd610dcf6979aece6212584055b162f62c738b65c213298cb3d0');
INSERT INTO pgrush_ledger.step VALUES
  ('define', 219, 0, false, ''), ('define', 220, 0, false, ''), ('split', 3479, 0, false, ''),
  ('inserts run', 3478, 3, false, ''), ('inserts stored', 3478, 2, false, '[{"sqlstate":"23514","message":"the row was refused","data_lost":true}]');

CREATE TABLE inserted (id int);
INSERT INTO inserted VALUES (1), (3);
CREATE TABLE split (id int);
BEGIN;
INSERT INTO split VALUES (2);
INSERT INTO pgrush_ledger.step VALUES ('split by ' || txid_current() % 4294967296, 3479, 0, false, '');
COMMIT;
-- Another session's row.
INSERT INTO split VALUES (99);
