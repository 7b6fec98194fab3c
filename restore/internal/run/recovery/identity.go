package recovery

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// identity leaves out what only changes the speed, and offsets, so that the
// same dump matches from a file and from a pipe. Its form is part of the ledger's format.
func (cfg *Config) identity() ledger.Identity {
	if cfg.Generator.IsScript() {
		return ledger.Identity{Archive: "plain SQL", Options: cfg.Script.Options + cfg.hookSuffix()}
	}
	toc, dumped, refined := sha256.New(), cfg.Archive.TOC, ""
	if refinement := cfg.Selection.Refinement; refinement != nil {
		dumped, refined = refinement.Dumped, refinement.Options
	}
	header := dumped.Header
	fmt.Fprintf(toc, "%q %d\n", header.Database, header.Stamp)
	for _, entry := range dumped.Entries {
		fmt.Fprintf(toc, "%d %d %q %q %q %q %q %q\n", entry.DumpID, entry.OID, entry.Desc, entry.Namespace.String, entry.Tag, entry.Owner.String, entry.Defn, entry.CopyStmt)
	}
	return ledger.Identity{Archive: fmt.Sprintf("%x", toc.Sum(nil)), Options: cfg.optionsDigest(refined)}
}

// optionsDigest takes the summary of pgrush's own options.
func (cfg *Config) optionsDigest(refined string) string {
	options, o := sha256.New(), cfg.Generator.Options()
	fmt.Fprint(options, refined)
	fmt.Fprintln(options, o.Clean, o.IfExists, o.Create, o.NoOwner, o.UseSetSessionAuthorization, o.NoTablespaces, o.NoTableAccessMethod,
		o.DisableTriggers, o.EnableRowSecurity, cfg.Load.NoDataForFailedTables)
	fmt.Fprintf(options, "%q %q\n", o.Superuser, o.Role)
	if cfg.Amendment != "" {
		fmt.Fprintln(options, cfg.Amendment)
	}
	for _, it := range cfg.Items {
		fmt.Fprintln(options, it.DumpID, it.Schema, it.Data, it.Statistics)
	}
	return fmt.Sprintf("%x", options.Sum(nil)) + cfg.hookSuffix()
}

func (cfg *Config) hookSuffix() (suffix string) {
	for _, point := range cfg.Hooks {
		suffix += " " + string(point)
	}
	return suffix
}

// isAsCreated reports whether a session's database is what CREATE DATABASE with
// the given options would have left: empty, and with the same encoding and locale.
func isAsCreated(s *session.Session, o map[string]string) (bool, error) {
	found, err := s.Query(`SELECT pg_catalog.pg_encoding_to_char(encoding), datcollate, datctype,
	CASE j ->> 'datlocprovider' WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
	coalesce(j ->> 'datlocale', j ->> 'daticulocale'), j ->> 'daticurules', (SELECT spcname FROM pg_catalog.pg_tablespace WHERE oid = dattablespace)
FROM pg_catalog.pg_database d, pg_catalog.to_jsonb(d) j WHERE datname = pg_catalog.current_database() AND NOT EXISTS (
	SELECT FROM pg_catalog.pg_class WHERE oid >= 16384 UNION ALL SELECT FROM pg_catalog.pg_proc WHERE oid >= 16384
	UNION ALL SELECT FROM pg_catalog.pg_largeobject_metadata)`)
	if len(found) == 0 {
		return false, err
	}
	want := []string{
		o["ENCODING"], cmp.Or(o["LC_COLLATE"], o["LOCALE"]), cmp.Or(o["LC_CTYPE"], o["LOCALE"]), cmp.Or(o["LOCALE_PROVIDER"], "libc"),
		cmp.Or(o["ICU_LOCALE"], o["BUILTIN_LOCALE"]), o["ICU_RULES"], cmp.Or(o["TABLESPACE"], "pg_default"),
	}
	return slices.Equal(found[0], want), nil
}

func (cfg *Config) checkIdentity(found *ledger.Ledger) error {
	switch own := cfg.identity(); {
	case found.Identity.Archive != own.Archive:
		return diag.Refusef("the target holds an unfinished restore of a different archive; to start over, %s", ledger.StartOver)
	case found.Identity.Options != own.Options && !cfg.matchesFormerly(found):
		return diag.Refusef("the target holds an unfinished restore with different options: repeat its command; to start over, %s", ledger.StartOver)
	}
	return nil
}
