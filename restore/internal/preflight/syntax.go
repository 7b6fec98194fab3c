package preflight

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/preflight/depend"
)

// parsedTogether is how many definitions are tried in one block.
const parsedTogether = 100

// firstUnparsable returns a definition that the server's grammar lacks, as that of a newer server or of another product may be.
func (c *checker) firstUnparsable(definitions []depend.Definition) (first depend.Definition, message string, found bool) {
	// A script may have changed the meaning of a backslash since it started.
	definitions = slices.DeleteFunc(definitions, func(d depend.Definition) bool {
		return d.Dialect.StandardStrings != c.in.Generator.Dialect().StandardStrings
	})
	for some := range slices.Chunk(definitions, parsedTogether) {
		if c.parse(some...) == nil {
			continue
		}
		for _, definition := range some {
			if refusal := c.parse(definition); refusal != nil {
				return definition, refusal.Message, true
			}
		}
	}
	return first, "", false
}

// parse returns a syntax error, if any. It runs none of the definitions: PL/pgSQL has the server parse a block's statements before it starts.
func (c *checker) parse(definitions ...depend.Definition) *pgconn.PgError {
	var block strings.Builder
	block.WriteString("BEGIN RETURN;\n")
	for _, definition := range definitions {
		block.WriteString(definition.SQL + ";\n")
	}
	block.WriteString("END")
	err := c.prober.Ask("DO " + c.in.Generator.Dialect().Literal(block.String()))[0].Err
	if refusal, refused := errors.AsType[*pgconn.PgError](err); refused && refusal.Code == syntaxError {
		return refusal
	}
	return nil
}
