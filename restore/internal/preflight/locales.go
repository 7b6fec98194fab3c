package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

const (
	// Setting lc_time makes the server try a locale, and needs no right. One that has
	// no such part may still sort, so it is not tried if the server uses it already.
	libcLocaleSQL = `SELECT set_config('lc_time', %[1]s, true)
WHERE NOT EXISTS (SELECT FROM pg_database WHERE %[1]s IN (datcollate, datctype) UNION ALL SELECT FROM pg_collation WHERE %[1]s IN (collcollate, collctype))`
	invalidParameter = "22023"

	// The collation "unicode" is there even in a build without ICU.
	noICUSQL = "SELECT 1 WHERE NOT EXISTS (SELECT FROM pg_collation WHERE collprovider = 'i' AND collname <> 'unicode')"
)

// checkLocales finds the locales and providers that the database and the archive's collations need, and the server lacks.
func (c *checker) checkLocales() {
	libc, icu := users{}, []*selection.Item{}
	for _, it := range c.in.Items {
		options := c.localeOptions(it)
		provider := cmp.Or(options["LOCALE_PROVIDER"], options["PROVIDER"], "libc")
		if since := providerSince(it, provider, options); since > c.in.Server.Major() {
			c.reportLocale("locale provider", provider, fmt.Sprintf("restore into PostgreSQL %d or later", since), it)
		} else if provider == "icu" {
			icu = append(icu, it)
		}
		// A database has a libc locale beside its provider's.
		for _, name := range []string{"LOCALE", "LC_COLLATE", "LC_CTYPE"} {
			if locale := options[name]; locale != "" && (provider == "libc" || it == c.database) {
				libc.add(locale, it)
			}
		}
	}
	locales := slices.Sorted(maps.Keys(libc))
	queries := make([]string, len(locales))
	for i, locale := range locales {
		queries[i] = fmt.Sprintf(libcLocaleSQL, c.in.Generator.Dialect().Literal(locale))
	}
	for i, answer := range c.prober.Ask(queries...) {
		if refusal, refused := errors.AsType[*pgconn.PgError](answer.Err); refused && refusal.Code == invalidParameter {
			c.reportLocale("locale", locales[i], "install it in the server's operating system and restart the server", libc[locales[i]]...)
		}
	}
	if len(icu) > 0 && len(c.prober.Rows(noICUSQL)) > 0 {
		c.reportLocale("locale provider", "icu", "restore into a server that was built with ICU", icu...)
	}
}

func (c *checker) reportLocale(noun, name, cure string, items ...*selection.Item) {
	if slices.Contains(items, c.database) {
		cure = c.createYourself() + ", or " + cure
	}
	c.report(Problem{Topic: MissingLocale, Name: name, Message: missingMessage(noun, name, onServer, len(items)), Cure: cure}, items...)
}

// localeOptions returns the options of a database or a collation, by their names in upper case.
func (c *checker) localeOptions(it *selection.Item) map[string]string {
	if it.Kind != kind.Database && it.Kind != kind.Collation {
		return nil
	}
	return stmt.Options(c.in.Generator.Dialect(), it.Defn)
}

// providerSince returns the first major version that has a provider, as an entry uses it.
func providerSince(it *selection.Item, provider string, options map[string]string) int {
	switch {
	case provider == "builtin" && cmp.Or(options["BUILTIN_LOCALE"], options["LOCALE"]) == "PG_UNICODE_FAST":
		return 18
	case provider == "builtin":
		return 17
	case provider != "icu":
		return 0
	case options["ICU_RULES"] != "" || options["RULES"] != "":
		return 16
	case it.Kind == kind.Database:
		return 15
	}
	return 10
}
