package validatelater

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
)

// heading marks a file as one that may be replaced. Later releases must still know it.
const heading = "-- Foreign keys that pgrush --validate-later left NOT VALID.\n"

const instructions = `-- Run this with psql -v ON_ERROR_STOP=1 in the restored database. It blocks no
-- reads or writes, and may be run again: a key that is valid is not checked twice.
`

// checkFile refuses every file with other content than ours. That covers the
// archive under any name, and an archive that was taken for the option's value.
func checkFile(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return checkCreation(path)
	}
	if err == nil && !info.Mode().IsRegular() {
		return diag.Refusef(`--validate-later needs a regular file, and "%s" is none`, path)
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return unwritable(err)
	}
	defer func() { _ = file.Close() }()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(heading))))
	if err != nil {
		return unwritable(err)
	}
	if !strings.HasPrefix(heading, string(start)) {
		return diag.Refusef(`"%s" exists and was not written by --validate-later, so it is not replaced; name another file`, path)
	}
	return nil
}

func checkCreation(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		err = errors.Join(file.Close(), os.Remove(path))
	}
	if err != nil {
		return unwritable(err)
	}
	return nil
}

func unwritable(err error) error {
	return diag.Refusef("could not open the file of --validate-later: %w", err)
}

// settings makes psql's session like the restore's, whatever the database and the role have set.
func settings(in graph.Input) string {
	gen := in.Generator
	sql := "SET client_encoding = '" + gen.Encoding().Name() + "';\n"
	timeouts := []string{"statement_timeout", "lock_timeout"}
	if in.Catalog.Major >= 17 {
		timeouts = append(timeouts, "transaction_timeout")
	}
	for _, name := range timeouts {
		sql += "SET " + name + " = 0;\n"
	}
	// If a policy applies after all, the check then fails rather than misses rows.
	sql += "SET row_security = off;\n"
	if role := gen.Options().Role; role != "" {
		sql += "SET ROLE " + gen.Ident(role) + ";\n"
	}
	return sql
}

// Write replaces the file. It syncs, because the keys that it names are durable too.
func (k *Keys) Write() error {
	var text strings.Builder
	text.WriteString(heading)
	if len(k.keys) == 0 {
		text.WriteString("-- There are none.\n")
	} else {
		text.WriteString(instructions + "\n" + k.settings + "\n")
	}
	for _, key := range k.keys {
		text.WriteString(key.validate)
	}
	file, err := os.Create(k.path)
	if err == nil {
		_, err = file.WriteString(text.String())
		err = errors.Join(err, file.Sync(), file.Close())
	}
	if err != nil {
		return fmt.Errorf("could not write the file of --validate-later: %w", err)
	}
	return nil
}
