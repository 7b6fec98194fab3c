package depend

import (
	"cmp"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// move follows a change of a relation's name or schema, so that a later drop of the old name does not meet it.
// The part of to that stays the same is empty.
func (r *replay) move(objectType string, from, to sqltext.Name) {
	class := stmt.ClassOf(objectType)
	if class == stmt.Schemas {
		r.movedSchemas[from.Name], r.movedSchemas[to.Name] = true, true
	}
	found := r.find(stmt.Reference{Class: class, Name: from})
	if class == stmt.Tables && len(found) == 0 {
		from.Schema = cmp.Or(from.Schema, r.currentSchema())
		r.noteLoss(from, renamed(from, to))
	}
	if class != stmt.Tables && class != stmt.Sequences || len(found) != 1 {
		return
	}
	o := found[0]
	moved := stmt.Reference{Class: o.Class, Name: renamed(o.Name, to)}
	if len(r.objects[keyOf(moved)]) > 0 { // the statement fails
		return
	}
	delete(r.objects, keyOf(o.Reference))
	delete(r.losses, moved.Name)
	r.formerNames[o] = cmp.Or(r.formerNames[o], o.Name)
	o.Reference = moved
	r.add(o)
}

func renamed(name, to sqltext.Name) sqltext.Name {
	return sqltext.Name{Schema: cmp.Or(to.Schema, name.Schema), Name: cmp.Or(to.Name, name.Name)}
}

// noteLoss is for a migration that drops a table and gives its name to a successor, which may have failed to be created.
func (r *replay) noteLoss(successor, name sqltext.Name) {
	if loss, failed := r.failed[successor]; failed && r.replaced[name] && len(r.objects[key{stmt.Tables, name}]) == 0 {
		loss.Table = name
		r.losses[name] = loss
	}
}

// inMovedSchema reports whether a name may lead into a schema whose contents are not known, because it was renamed.
func (r *replay) inMovedSchema(ref stmt.Reference) bool {
	return slices.ContainsFunc(r.keys(ref), func(k key) bool { return r.movedSchemas[k.Name.Schema] })
}
