-- A target in the middle of restoring ledger-format-2-refined.dump with -O --exclude-table-data=log,
-- by a release for which that option did not cover the inheriting table.
-- Never edit this file: it stands for what users have stored.
CREATE SCHEMA pgrush_ledger;
CREATE TABLE pgrush_ledger.run (format int PRIMARY KEY, archive text NOT NULL, options text NOT NULL);
CREATE TABLE pgrush_ledger.step (kind text, dump_id int, row_count bigint NOT NULL, undefined boolean NOT NULL,
  failures bytea NOT NULL, PRIMARY KEY (kind, dump_id));
CREATE UNLOGGED TABLE pgrush_ledger.uptime (intact boolean PRIMARY KEY);
INSERT INTO pgrush_ledger.uptime VALUES (true);
INSERT INTO pgrush_ledger.run VALUES (2,
  'f682fbc18e9724de68d3049ab993f7167937b586113348530cd87fea0778d18a',
  '4d8ee94d2053539125cf91bb0369cbbca1e75f28d779fb23daad889ec4c88272');
INSERT INTO pgrush_ledger.step VALUES
  ('define', 219, 0, false, ''), ('define', 221, 0, false, ''), ('define', 223, 0, false, ''), ('define', 225, 0, false, ''),
  ('load', 3489, 3, false, ''), ('load', 3491, 1, false, '');

CREATE TABLE kept (id int NOT NULL);
INSERT INTO kept VALUES (1), (2), (3);
CREATE TABLE log (id int);
CREATE TABLE log_old () INHERITS (log);
INSERT INTO log_old VALUES (2);
CREATE TABLE pending (id int);
