package script

import (
	"context"
	"strconv"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
)

func (w *writer) entry(ctx context.Context, it *selection.Item, headed bool) error {
	if it.Text != nil {
		return w.written(ctx, it, headed)
	}
	if it.Schema {
		if err := w.create(it); err != nil {
			return err
		}
	}
	switch {
	case it.HasStream():
		return w.data(ctx, it)
	case it.Data:
		w.Info("executing " + it.Desc + " " + it.Tag)
		return w.definition(it, "")
	case it.Statistics:
		return w.definition(it, "Statistics for ")
	}
	return nil
}

func (w *writer) create(it *selection.Item) error {
	if it.IsDatabase() && w.TransactionSize > 0 {
		w.print("COMMIT;\n\n")
	}
	name := it.Tag
	if it.Namespace.Valid {
		name = it.Namespace.String + "." + name
	}
	w.Info("creating " + it.Desc + ` "` + name + `"`)
	if err := w.definition(it, ""); err != nil || !it.IsDatabase() {
		return err
	}
	w.Info(`connecting to new database "` + it.Tag + `"`)
	if err := w.connect(it.Tag); err != nil {
		return err
	}
	w.session()
	return nil
}

func (w *writer) connect(database string) error {
	w.print(`\unrestrict `, w.RestrictKey, "\n")
	command, err := connectCommand(database)
	if err == nil {
		w.print(command, `\restrict `, w.RestrictKey, "\n\n")
	}
	return err
}

// definition writes an entry's settings, its heading and its statements.
func (w *writer) definition(it *selection.Item, prefix string) error {
	w.statements(w.gen.Prepare(&w.state, it))
	w.heading(it, prefix)
	rest, err := w.gen.Create(&w.state, it)
	w.statements(rest)
	return err
}

func (w *writer) heading(it *selection.Item, prefix string) {
	opts := w.gen.Options()
	w.print("--\n")
	if w.Verbose {
		w.print("-- TOC entry ", strconv.Itoa(it.DumpID), " (class ", formatOID(it.TableOID), " OID ", formatOID(it.OID), ")\n")
		w.printIDs("-- Dependencies:", it.Dependencies)
	}
	owner := it.Owner
	if opts.NoOwner {
		owner.Valid = false
	}
	w.print("-- ", prefix, "Name: ", oneLine(it.Tag), "; Type: ", oneLine(it.Desc),
		"; Schema: ", nameOrHyphen(it.Namespace), "; Owner: ", nameOrHyphen(owner))
	if it.Tablespace.String != "" && !opts.NoTablespaces {
		w.print("; Tablespace: ", oneLine(it.Tablespace.String))
	}
	w.print("\n")
	switch {
	case !w.Verbose:
	case w.input.Format == archive.Custom:
		w.print("-- Data Pos: ", strconv.FormatInt(it.Offset, 10), "\n")
	case it.FileName != "":
		w.print("-- File: ", oneLine(it.FileName), "\n")
	}
	w.print("--\n\n")
}
