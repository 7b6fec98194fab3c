//go:build unix

package main

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/restoretest"
)

const shopSQL = `
CREATE EXTENSION citext;
CREATE TYPE status AS ENUM ('new', 'paid');
CREATE TABLE users (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, email citext UNIQUE, name text);
CREATE TABLE orders (id bigserial PRIMARY KEY, user_id bigint REFERENCES users, status status DEFAULT 'new');
CREATE TABLE items (order_id bigint REFERENCES orders);
CREATE TABLE visits (user_id bigint REFERENCES users) PARTITION BY RANGE (user_id);
CREATE TABLE visits_1 PARTITION OF visits DEFAULT;
INSERT INTO users OVERRIDING SYSTEM VALUE SELECT g, g || '@example.org', 'prod' FROM generate_series(157721, 157730) g;
INSERT INTO orders (user_id) SELECT id FROM users, generate_series(1, 3) ORDER BY id;
INSERT INTO items VALUES (1);
INSERT INTO visits SELECT id FROM users;
CREATE INDEX ON orders (user_id);
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON orders TO prod_app USING (user_id > 0);
ALTER DEFAULT PRIVILEGES FOR ROLE prod_app GRANT SELECT ON TABLES TO pg_monitor;
ALTER TYPE status OWNER TO prod_app;
SELECT format('ALTER TABLE %I OWNER TO prod_app; GRANT SELECT ON %1$I TO pg_monitor', tablename) FROM pg_tables WHERE schemaname = 'public' \gexec`

// A kitchen runs the commands of docs/recipes.md as they stand there, but for the names of its roles and databases.
type kitchen struct {
	*scene
	page, directory string
	names           *strings.Replacer
	stager, hoster  string
}

func newKitchen(t *testing.T, format string) *kitchen {
	t.Helper()
	page, err := os.ReadFile("../../docs/recipes.md")
	restoretest.Require(t, err)
	s := newScene(t, "")
	k := &kitchen{scene: s, page: string(page), directory: t.TempDir(), stager: s.newRole(), hoster: s.newRole()}
	k.names = strings.NewReplacer("prod_app", s.newRole(), "stg_app", k.stager, "host_app", k.hoster,
		"-d live", "-d "+s.source, "-d staging", "-d "+s.target, "-d hosted", "-d "+s.target)
	s.sql(s.source, k.names.Replace(shopSQL))
	s.dump(format)
	restoretest.Require(t, os.Rename(s.archive, filepath.Join(k.directory, "shop.dump")))
	return k
}

func (k *kitchen) find(heading, pattern string) [][]string {
	_, section, _ := strings.Cut(k.page, "## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	return regexp.MustCompile(pattern).FindAllStringSubmatch(section, -1)
}

// cook runs one of the commands under a heading, which must succeed.
func (k *kitchen) cook(heading string, number int) {
	k.t.Helper()
	command := k.names.Replace(k.find(heading, `(?m)^    (pgrush (?:.*\\\n)*.*)`)[number][1])
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir, cmd.Env = k.directory, append(k.server.Env(), k.env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		k.t.Fatalf("%s: %v\n%s", command, err, out)
	}
}

// live returns the dump of all that the source had at first.
func (k *kitchen) live() string {
	k.t.Helper()
	out, err := k.server.Command("pg_dump", "--exclude-schema=rescue", "--rows-per-insert=1", k.source).Output()
	restoretest.Require(k.t, err)
	return regexp.MustCompile(`(?m)^\\(un)?restrict .*`).ReplaceAllString(string(out), "")
}

func TestRecipesBringBackATableAndSomeRows(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		k := newKitchen(t, format)
		k.target = k.source
		before := k.live()
		k.cook("One table back", 0)
		k.wantRows("INSERT INTO rescue.orders DEFAULT VALUES RETURNING id, (SELECT count(*) FROM rescue.orders)", "31|30")
		if k.live() != before {
			t.Error("the copy has changed the live schema")
		}

		k.sql(k.source, "DROP TABLE orders CASCADE")
		k.cook("One table back", 1)
		if after := k.live(); after != before {
			t.Errorf("got\n%s\nwant\n%s", after, before)
		}

		k.sql(k.source, "DELETE FROM orders WHERE id IN (7, 8, 30); UPDATE orders SET status = 'paid' WHERE id = 9")
		k.cook("Some rows back", 0)
		k.wantRows("SELECT count(*), string_agg(status::text, ' ' ORDER BY id) FILTER (WHERE user_id = 157723) FROM orders", "29|new new paid")
	})
}

func TestRecipeRefreshesStagingUnderAClient(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		const heading = "A staging refresh"
		k := newKitchen(t, format)
		k.env = []string{"PGUSER=" + k.stager}
		k.sql(k.target, "ALTER ROLE "+k.stager+" CREATEDB; ALTER DATABASE "+k.target+" OWNER TO "+k.stager+
			"; SET ROLE "+k.stager+"; CREATE TABLE users AS SELECT 'old@example.invalid' AS email")
		for _, old := range []string{"1", "10"} {
			// The client ends with its session.
			client := k.server.Command("psql", "-XAt", "-U", k.stager, "-d", k.target)
			client.Stdin = strings.NewReader(`SELECT count(*) FROM users WHERE email LIKE '%.invalid' \watch 0.05`)
			out, err := client.StdoutPipe()
			restoretest.Require(t, err)
			restoretest.Require(t, client.Start())
			answers := bufio.NewScanner(out)
			if !answers.Scan() {
				t.Fatal("the client got no answer")
			}
			k.cook(heading, 0)
			for more := true; more; more = answers.Scan() {
				if answer := answers.Text(); answer != old && answer != "" {
					t.Errorf("the client saw %s users, want %s", answer, old)
				}
			}
			_ = client.Wait()
			k.wantRows(`SELECT count(*), count(name), (SELECT count(*) FROM visits), (SELECT roles FROM pg_policies)
				FROM users WHERE email LIKE '%.invalid'`, "10|0|0|{"+k.stager+"}")
		}
	})
}

func TestRecipeRestoresIntoAHostedTarget(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		k := newKitchen(t, format)
		k.env = []string{"PGUSER=" + k.hoster}
		k.sql(k.target, "CREATE EXTENSION citext; ALTER DATABASE "+k.target+" OWNER TO "+k.hoster)
		k.cook("A hosted target", 0)
		k.cook("A hosted target", 1)
		k.wantRows("SELECT count(*), (SELECT roles FROM pg_policies) FROM orders", "30|{"+k.hoster+"}")
	})
}

func TestRecipesRecoverAndDrill(t *testing.T) {
	k := newKitchen(t, "-Fc")
	bin, err := restoretest.BinDir("")
	restoretest.Require(t, err)
	dir, err := restoretest.Dir()
	restoretest.Require(t, errors.Join(err, os.Chmod(dir, 0o755)))
	defer func() { _ = os.RemoveAll(dir) }()
	pgdata, err := restoretest.Dir()
	restoretest.Require(t, err)
	defer func() { _ = os.RemoveAll(pgdata) }()
	k.names, k.env = strings.NewReplacer("-D pgdata", "-D "+pgdata), []string{"TMPDIR=" + dir, "PATH=" + bin + ":" + os.Getenv("PATH")}
	restoretest.Require(t, k.server.Command("pg_dumpall", "-g", "-f", filepath.Join(k.directory, "globals.sql")).Run())
	restoretest.Require(t, os.WriteFile(filepath.Join(k.directory, "checks.sql"), []byte(k.find("A nightly drill", "(?s)```sql\n(.*?)```")[0][1]), 0o600))
	k.cook("A nightly drill", 0)
	k.cook("Recovery on a new machine", 0)

	s, err := restoretest.Start(restoretest.Config{DataDir: pgdata})
	restoretest.Require(t, err)
	defer func() { _ = s.Close() }()
	if got, err := s.Exec(k.source, "SELECT count(*) FROM orders"); got != "30" {
		t.Errorf("got %s orders: %v", got, err)
	}
}
