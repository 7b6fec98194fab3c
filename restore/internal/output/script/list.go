package script

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source"
)

// List writes the entries that a dump has read: the wanted ones or, if verbose, all of them with their dependencies.
func List(ctx context.Context, w io.Writer, d source.Dump, verbose bool) error {
	out := newOutput(w)
	out.listHeading(d)
	var database string
	for _, it := range d.Selection().Items {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if it.Database != database && it.Database != "" && (verbose || it.Wanted()) {
			database = it.Database
			out.print(";\n; Database: ", oneLine(database), "\n;\n")
		}
		out.listItem(it, verbose)
	}
	return out.flush()
}

func (o *output) listHeading(d source.Dump) {
	toc, about, entries := d.Input().TOC, d.About(), strconv.Itoa(len(d.Selection().Items))
	if about.Plain {
		o.print(";\n; Plain SQL\n")
		o.field("TOC Entries", entries)
		o.field("Format", "PLAIN")
	} else {
		o.print(";\n; Archive created at ", timestamp(toc.Created), "\n")
		o.field("dbname", toc.Database)
		o.field("TOC Entries", entries)
		o.field("Compression", toc.Compression.String())
		o.field("Dump Version", toc.Version.String())
		o.field("Format", strings.ToUpper(toc.Format.String()))
		o.field("Integer", fmt.Sprint(toc.IntSize, " bytes"))
		o.field("Offset", fmt.Sprint(toc.OffsetSize, " bytes"))
	}
	o.field("Dumped from database version", about.ServerVersion)
	o.field("Dumped by pg_dump version", about.DumpVersion)
	o.print(";\n;\n; Selected TOC Entries:\n;\n")
}

func (o *output) field(name, value string) { o.print(";     ", name, ": ", oneLine(value), "\n") }

func (o *output) listItem(it *selection.Item, verbose bool) {
	if verbose || it.Wanted() {
		o.print(strconv.Itoa(it.DumpID), "; ", formatOID(it.TableOID), " ", formatOID(it.OID), " ", oneLine(it.Desc),
			" ", nameOrHyphen(it.Namespace), " ", oneLine(it.Tag), " ", oneLine(it.Owner.String), "\n")
	}
	if verbose {
		o.printIDs(";\tdepends on:", it.Dependencies)
	}
}

func nameOrHyphen(name archive.NullString) string {
	if !name.Valid {
		return "-"
	}
	return oneLine(name.String)
}
