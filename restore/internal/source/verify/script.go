package verify

import (
	"context"
	"io"

	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// checkScript checks the rows of each COPY among SQL that is sent as it is written.
func (r *Result) checkScript(ctx context.Context, a *input.Archive, text psql.Data, conversion sqltext.Conversion) error {
	data, err := a.Open(ctx, r.Entry)
	if err != nil {
		return err
	}
	defer func() {
		r.Unchecked = !data.Checksummed()
		_ = data.Close()
	}()
	script := psql.NewReader(data.Next, text.Dialect, text.Line)
	for {
		e, err := script.Next()
		if err == nil && e.Kind == psql.SQL {
			characters := sqltext.TextChecker{Conversion: conversion}
			characters.Feed(e.Text)
			r.noteUnstorable(characters.Found, e.Line)
		}
		if err == nil && e.HasRows {
			err = r.checkRows(script, e, conversion)
		}
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is damage, not the end
			return nil
		} else if err != nil {
			return err
		}
	}
}

// checkRows reads the data of the COPY that a script has reached, unless its form is not pg_dump's.
func (r *Result) checkRows(script *psql.Reader, e *psql.Element, conversion sqltext.Conversion) error {
	statement, ok := stmt.ParseCopy(script.Dialect(), string(e.Text), "")
	if !ok || statement.Options {
		return nil
	}
	_, line := script.Position()
	rows, characters := copytext.NewChecker(statement.Fields()), sqltext.TextChecker{Conversion: conversion}
	for {
		piece, err := script.Rows()
		if err == io.EOF { //nolint:errorlint // see above
			r.noteUnstorable(characters.Found, line)
			return nil
		} else if err != nil {
			return err
		}
		characters.Feed(piece)
		if _, err := rows.Feed(piece); err != nil {
			return psql.Damagef(line+rows.Rows(), "%v", err)
		}
	}
}
