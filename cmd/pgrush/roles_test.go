package main

import (
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/restoretest"
)

// clusterScene has a server of its own, which asks for passwords. Its archive is pg_dumpall's output after some SQL.
func clusterScene(t *testing.T, sql string, dumpFlags ...string) *scene {
	t.Parallel()
	own, err := restoretest.Start(restoretest.Config{TCP: true, Settings: map[string]string{"password_encryption": "scram-sha-256"}})
	restoretest.Require(t, err)
	t.Cleanup(func() { _ = own.Close() })
	s := &scene{t: t, server: own, target: "postgres"}
	s.sql("postgres", sql)
	dump, err := own.Command("pg_dumpall", dumpFlags...).Output()
	restoretest.Require(t, err)
	s.archive = s.file(string(dump))
	return s
}

// administrator makes the runs that follow connect as a new role.
func (s *scene) administrator(attributes string) {
	s.sql("postgres", "CREATE ROLE admin LOGIN PASSWORD 'target' "+attributes)
	s.env = []string{"PGUSER=admin", "PGPASSWORD=target"}
}

func TestRolesWithoutASuperuser(t *testing.T) {
	s := clusterScene(t, `CREATE ROLE readers; CREATE ROLE "SUPERUSER" SUPERUSER; CREATE ROLE copier REPLICATION CREATEDB; CREATE ROLE admin PASSWORD 'source';
		CREATE ROLE app LOGIN PASSWORD 'dummy' CONNECTION LIMIT 7 IN ROLE readers; ALTER ROLE app SET work_mem = 77`, "--roles-only")
	const dropAll = `DROP ROLE app, readers, "SUPERUSER", copier;`
	s.sql("postgres", dropAll+"DROP ROLE admin")
	s.administrator("CREATEROLE CREATEDB")
	const leftOut = `the roles come without SUPERUSER for "SUPERUSER", the changes to role "admin", REPLICATION for "copier", the changes to role "postgres"`
	s.dryRun().exits(0).says(leftOut)
	globals := s.archive
	for _, options := range [][]string{nil, {"--globals=" + globals}} {
		if said := s.restore(options...).exits(0).output; options == nil && (strings.Count(said, "warning") != 1 || !strings.Contains(said, leftOut)) {
			t.Error("there is not just one warning")
		}
		s.wantRows(`SELECT rolcanlogin, rolconnlimit, rolpassword IS NOT NULL, pg_has_role(oid, 'readers', 'member'), (SELECT rolconfig FROM pg_roles WHERE oid = a.oid),
			(SELECT rolcreatedb FROM pg_roles WHERE rolname = 'copier') FROM pg_authid a WHERE rolname = 'app'`, "t|7|t|t|{work_mem=77}|t")
		s.sql("postgres", dropAll)
		s.archive = s.file("SELECT 1;")
	}
}

func TestADumpDoesNotLockItsRestoreOut(t *testing.T) {
	s := clusterScene(t, `CREATE ROLE admin NOLOGIN PASSWORD 'source'; ALTER ROLE admin SET default_transaction_read_only = on;
		SET password_encryption = md5; CREATE ROLE old LOGIN PASSWORD 'dummy';
		CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0; \c latin
		CREATE TABLE t AS SELECT 1; ALTER DATABASE latin SET default_transaction_read_only = on`)
	for _, options := range [][]string{nil, {"--resume"}} {
		s.sql("postgres", "DROP DATABASE latin; DROP ROLE admin, old")
		s.administrator("SUPERUSER")
		s.restore(options...).exits(0).says(`the dump has set the password of role "admin"`, `MD5 passwords, which a scram-sha-256 line in pg_hba.conf refuses: "old"`)
		s.wantRows("SELECT rolcanlogin, rolsuper, rolconfig FROM pg_roles WHERE rolname = 'admin'", "f|f|{default_transaction_read_only=on}")
		s.wantRows("\\c latin\nSELECT *, to_regnamespace('pgrush_ledger') FROM t", "1|")
	}
	dump, err := s.server.Command("pg_dumpall", "--clean", "--if-exists").Output()
	restoretest.Require(t, err)
	s.archive, s.env = s.file(string(dump)), nil
	s.restore().exits(0).omits("encoding")
}

func TestASuperuserIsNotToldToBeOne(t *testing.T) {
	s := scriptScene(t, "CREATE ROLE grantor CREATEROLE; CREATE ROLE granted; CREATE ROLE grantee;\nGRANT granted TO grantee GRANTED BY grantor;\n")
	if s.sql(s.target, "SELECT current_setting('server_version_num')::int < 160000") == "t" {
		s.restore().exits(0)
		return
	}
	s.restore().exits(1).says("needs ADMIN OPTION", "without its GRANTED BY grantor").omits("superuser", "--no-privileges")
	s.archive = s.file("GRANT granted TO grantee;")
	s.restore().exits(0)
}

func TestRolesThatTheRestoringUserHadCreated(t *testing.T) {
	s := clusterScene(t, `CREATE ROLE admin LOGIN CREATEROLE; ALTER ROLE admin SET work_mem = 99; SET ROLE admin;
		CREATE ROLE app; CREATE ROLE owners; GRANT owners TO admin`, "--roles-only")
	s.sql("postgres", "DROP ROLE app, owners, admin")
	s.administrator("CREATEROLE")
	s.restore().exits(0)
	s.wantRows("SELECT rolconfig, pg_has_role(oid, 'app', 'usage'), pg_has_role(oid, 'owners', 'usage') FROM pg_roles WHERE rolname = 'admin'", "{work_mem=99}|f|t")
}
