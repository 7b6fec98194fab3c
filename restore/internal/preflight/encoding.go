package preflight

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// checkEncoding finds a database that may not hold the archive's text. One that --create makes has the source's encoding.
func (c *checker) checkEncoding() {
	const unlabelled = "SQL_ASCII"
	from, to := c.in.Generator.Encoding().Name(), c.target.encoding
	if c.database != nil || to == "" || to == from || to == unlabelled || to == "UTF8" && from != unlabelled {
		return
	}
	// pg_dumpall drops and creates a database from within any other.
	if !slices.ContainsFunc(c.in.Items, staysInDatabase) {
		return
	}
	p := Problem{Topic: OtherEncoding, Name: from, Message: "the archive's encoding is " + from + " and the database's is " + to}
	sameEncoding := "restore into a database made with TEMPLATE template0 ENCODING '" + from + "'"
	if from != unlabelled {
		p.Message += ", so a table fails if it has a character that " + to + " lacks"
		p.Cure = sameEncoding
		c.report(p)
		return
	}
	p.Message += ", so its bytes are not converted, and text that is not " + to + " already will be wrong or refused"
	p.Cure = "name the data's real encoding, as in --encoding=LATIN1, or " + sameEncoding
	c.report(p)
}

func staysInDatabase(it *selection.Item) bool {
	subject, _ := kind.OfStatement(it.Desc)
	return it.Text == nil || subject != kind.Database && !strings.HasPrefix(it.Desc, "DATABASE") && !strings.Contains(it.Desc, "ROLE")
}
