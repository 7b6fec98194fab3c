package restore

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/output/script"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Validate reports options that are out of range or contradict each other.
// Every entry point calls it before it opens the archive.
func (o *Options) Validate() error {
	s, load := &o.Statements, &o.Load
	switch {
	case o.Source.Latest && o.Source.Path == "":
		return errors.New("option --latest requires the name of a folder, or an S3 prefix")
	case s.TransactionSize < 0:
		return errors.New("--transaction-size must be positive")
	case load.Jobs < AutoJobsIfUnused:
		return errors.New("-j/--jobs must be positive, or auto")
	case load.Split < NoSplit:
		return errors.New("--split must be a size, auto or off")
	case s.SingleTransaction && s.TransactionSize > 0:
		return errors.New("options -1/--single-transaction and --transaction-size cannot be used together")
	case s.SingleTransaction && s.Create:
		return errors.New("options -C/--create and -1/--single-transaction cannot be used together")
	case s.SingleTransaction && load.Jobs > 1:
		return errors.New("cannot specify both --single-transaction and multiple jobs")
	case s.SingleTransaction && load.Resume:
		return errors.New("options --resume and -1/--single-transaction cannot be used together: one transaction leaves nothing to resume")
	case load.Swap && (s.Create || s.Clean):
		return errors.New("option --swap restores into a new, empty database; leave out -c/--clean and -C/--create")
	case load.DropPrevious && !load.Swap:
		return errors.New("option --drop-previous requires option --swap")
	case s.IfExists && !s.Clean:
		return errors.New("option --if-exists requires option -c/--clean")
	case strings.Trim(s.RestrictKey, script.KeyAlphabet) != "":
		return errors.New("invalid restrict key: use only ASCII letters and digits")
	}
	if _, valid := stmt.ParseSearchPath(s.SearchPath); s.SearchPath != "" && !valid {
		return fmt.Errorf(`option --search-path cannot read %q; list schemas with commas, and put unusual names in double quotes`, s.SearchPath)
	}
	for _, class := range o.FailOn {
		if !slices.Contains(Classes(), class) {
			return fmt.Errorf("%q is not a class of error: use data, schema, access or comment", class)
		}
	}
	for _, section := range o.Select.Sections {
		if section < archive.PreData || section > archive.PostData {
			return fmt.Errorf("section %d is not pre-data, data or post-data", uint8(section))
		}
	}
	if err := cmp.Or(o.validateRewriting(), o.validateMasking()); err != nil {
		return err
	}
	return o.Source.IO.Validate()
}
