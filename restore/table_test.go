package restore

import (
	"reflect"
	"slices"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
)

// outsideTheTable are the fields that cannot change what a restore does to its target.
var outsideTheTable = []string{
	"Source.Path", "Source.Reader", "Source.Format", "Source.ArchivesOnly", "Source.IO", "Source.ExactLocate",
	"Target", "Select.WarnOfDependents", "Load.NoLedger", "FailOn", "OnEvent", "OnProgress",
}

// eachField sets one field of Options after another to something other than its zero value.
func eachField(t *testing.T, use func(name string, o *Options)) {
	var o Options
	var walk func(prefix string, group reflect.Value)
	walk = func(prefix string, group reflect.Value) {
		for i := range group.NumField() {
			field, name := group.Field(i), prefix+group.Type().Field(i).Name
			switch {
			case !field.CanSet():
				t.Errorf("%s is hidden state", name)
			case slices.Contains(outsideTheTable, name):
			case field.Kind() == reflect.Struct:
				walk(name+".", field)
			default:
				field.Set(nonZero(field.Type()))
				use(name, &o)
				field.SetZero()
			}
		}
	}
	walk("", reflect.ValueOf(&o).Elem())
}

func nonZero(of reflect.Type) reflect.Value {
	switch of.Kind() {
	case reflect.Bool:
		return reflect.ValueOf(true)
	case reflect.String:
		return reflect.ValueOf("x").Convert(of)
	case reflect.Slice:
		return reflect.Append(reflect.Zero(of), nonZero(of.Elem()))
	case reflect.Map:
		return reflect.ValueOf(map[string]string{"x": "y"})
	}
	return reflect.ValueOf(1).Convert(of)
}

func TestEveryOptionHasItsRow(t *testing.T) {
	fieldOf := map[string]string{}
	eachField(t, func(name string, o *Options) {
		own := slices.DeleteFunc(o.table(), func(r row) bool { return r.value == "" || fieldOf[r.flag] != "" })
		if len(own) != 1 {
			t.Errorf("%s has %d rows of its own in table.go, and needs one", name, len(own))
			return
		}
		fieldOf[own[0].flag] = name
	})
	if rows := len((&Options{}).table()); len(fieldOf) != rows {
		t.Errorf("only %d of %d rows follow a field", len(fieldOf), rows)
	}
}

// A ledger holds a digest of this text, so a change to it needs a new format.
func TestTheSummaryOfTheOptionsKeepsItsForm(t *testing.T) {
	o := Options{
		Select: Selection{Sections: []archive.Section{archive.Data}, Tables: []string{"a", `b"`}}, Rename: Rename{Roles: map[string]string{"b": "c", "a": "d"}},
		Statements: Statements{Clean: true, Role: "r"}, Load: Load{Jobs: 4, Resume: true}, Hooks: Hooks{After: "mask.sql"},
	}
	const want = `--section="data"
--table="a""b\""
--map-role="a""d""b""c"
--clean="true"
--role="r"
--sql-after="true"
`
	if got := o.summary(picks | changesResult); got != want {
		t.Errorf("got:\n%s", got)
	}
}
