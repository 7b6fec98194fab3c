package newdir

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/server/admin"
	"github.com/pgrush/pgrush/restore/internal/server/datadir"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// database is what the target does about the database that the restore goes into.
type database struct {
	locale     datadir.Locale
	tablespace string
	// first is where the restore connects.
	first string
	// byDump says that the dump creates its own databases, and connects to them.
	byDump bool
	// makesWay says that one of those is "postgres", which initdb has made already.
	makesWay bool
}

// databaseOf goes by the dump's first entry for a database, whether or not that is selected.
func (cfg *Config) databaseOf(d source.Dump, sel *selection.Selection) database {
	about := d.About()
	db := database{byDump: about.Cluster && about.OwnDatabases}
	if encoding := about.Dialect.Encoding; !encoding.IsClientOnly() {
		db.locale.Encoding = encoding.Name()
	}
	name := cfg.FromDatabase
	i := slices.IndexFunc(sel.Items, func(it *selection.Item) bool {
		return kind.Of(it.Desc) == kind.Database && (name == "" || name == it.Tag || name == d.ToUTF8(it.Tag))
	})
	if i >= 0 {
		it := sel.Items[i]
		options := stmt.Options(about.Dialect, it.Defn)
		// pg_dumpall tells only the encoding of database postgres. Another database's locale may not fit that.
		if locale := localeOf(options); !db.byDump || locale.Encoding == db.locale.Encoding {
			locale.Encoding = cmp.Or(locale.Encoding, db.locale.Encoding)
			db.locale = locale
		}
		if !cfg.Statements.NoTablespaces {
			db.tablespace = options["TABLESPACE"]
		}
		name, db.byDump = d.ToUTF8(it.Tag), db.byDump || it.Wanted()
		db.makesWay = it.Wanted() && name == "postgres" && !about.Cluster
	}
	switch {
	case db.makesWay:
		db.first = "template1"
	case db.byDump:
		db.first = "postgres"
	default:
		db.first = cmp.Or(cfg.Database, name, "postgres")
	}
	return db
}

func localeOf(options map[string]string) datadir.Locale {
	return datadir.Locale{
		Encoding: options["ENCODING"], Collate: cmp.Or(options["LC_COLLATE"], options["LOCALE"]), CType: cmp.Or(options["LC_CTYPE"], options["LOCALE"]),
		Provider: options["LOCALE_PROVIDER"], ProviderLocale: cmp.Or(options["ICU_LOCALE"], options["BUILTIN_LOCALE"]), ICURules: options["ICU_RULES"],
	}
}

// createDatabase takes the encoding and the locale from the cluster, where the user may have chosen others than the dump's.
func (t *Target) createDatabase(ctx context.Context) error {
	db, about := &t.database, t.dump.About()
	lobby := admin.Database{Dial: t.dial, Name: "template1", Dialect: about.Dialect}
	roles := []string{t.cfg.Statements.Role, t.cfg.Statements.Superuser}
	if err := t.createMissing(ctx, t.in(lobby.Name), roles, nil); err != nil {
		return err
	}
	var sql string
	switch {
	case db.makesWay:
		sql = "DROP DATABASE postgres"
	case !db.byDump && !slices.Contains([]string{"postgres", "template1"}, db.first):
		sql = "CREATE DATABASE " + ident(db.first)
		if db.tablespace != "" {
			if err := t.createMissing(ctx, lobby, nil, []string{db.tablespace}); err != nil {
				return err
			}
			sql += " TABLESPACE " + ident(db.tablespace)
		}
	}
	if _, err := t.in(lobby.Name).Query(ctx, sql); err != nil {
		return fmt.Errorf(`could not prepare database "%s": %w`, db.first, err)
	}
	if t.propertiesWait() {
		return nil
	}
	return t.applyProperties(ctx)
}

// propertiesWait reports whether the database's entries name a role that one of the user's files is yet to create.
func (t *Target) propertiesWait() bool {
	about := t.dump.About()
	roles := func(others []string) int {
		return len(preflight.NeedsOf(about.Dialect, &t.cfg.Statements, about.DatabaseEntries, others).Roles)
	}
	return roles(t.cfg.OwnSQL()) < roles(nil)
}

func ident(name string) string { return sqltext.Encoding{}.Ident(name) }

// applyProperties gives the database the owner, settings, comments and privileges that an archive has for it.
func (t *Target) applyProperties(ctx context.Context) error {
	about := t.dump.About()
	if len(about.DatabaseEntries) == 0 {
		return nil
	}
	db := admin.Database{Dial: t.dial, Name: t.database.first, Dialect: about.Dialect}
	if err := t.provide(ctx, db, about.DatabaseEntries); err != nil {
		return err
	}
	conn, err := db.Open(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	own, err := conn.Query("SELECT current_database()") // in the dump's encoding
	if err != nil {
		return err
	}
	name := about.Dialect.Encoding.Ident(own[0][0])
	for _, it := range about.DatabaseEntries {
		statements := stmt.RenameDatabase(about.Dialect, it.Defn, name)
		if it.Kind == kind.Database {
			statements = nil
			if owner := it.Owner.String; owner != "" && !t.cfg.Statements.NoOwner {
				statements = []string{"ALTER DATABASE " + name + " OWNER TO " + about.Dialect.Encoding.Ident(owner)}
			}
		}
		for _, sql := range statements {
			result, err := conn.Try(sql)
			if refusal := result.Err; refusal != nil {
				toUTF8 := t.dump.ToUTF8
				err = t.cfg.Fail(it, diag.Failure{SQLState: refusal.Code, Message: toUTF8(refusal.Message), Detail: toUTF8(refusal.Detail), Hint: toUTF8(refusal.Hint), Command: toUTF8(sql)})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// survey finds the databases that the restore has left.
func (t *Target) survey(ctx context.Context) (Restored, error) {
	restored := Restored{Dial: t.dial, First: t.database.first, Main: t.database.first, Install: t.install}
	rows, err := t.in(t.database.first).Query(ctx, "SELECT datname FROM pg_database WHERE datallowconn ORDER BY oid")
	var own []string
	for _, row := range rows {
		restored.Databases = append(restored.Databases, row[0])
		if row[0] != "template1" && (row[0] != "postgres" || t.database.makesWay) {
			own = append(own, row[0])
		}
	}
	switch {
	case !t.database.byDump:
	case len(own) == 1 && (!t.dump.About().Cluster || t.cfg.Database == ""):
		restored.Main = own[0]
	case slices.Contains(restored.Databases, t.cfg.Database):
		restored.Main = t.cfg.Database
	case t.cfg.Database != "" && err == nil:
		err = t.cfg.Fail(nil, diag.Failure{Message: fmt.Sprintf(`the dump has not made database "%s", which -d names`, t.cfg.Database)})
	}
	return restored, err
}

// settleName gives the one database that a script has created the name that the user asks for. It returns the name.
func (t *Target) settleName(ctx context.Context, restored Restored) (string, error) {
	name := t.cfg.Database
	if name == "" || restored.Main == t.database.first || slices.Contains(restored.Databases, name) {
		return restored.Main, nil
	}
	_, err := t.in("template1").Query(ctx, "ALTER DATABASE "+ident(restored.Main)+" RENAME TO "+ident(name))
	return name, err
}
