package graph

import "slices"

// mode is a way to use a resource. Neighbours in the serial order that use it
// in the same mode commute, unless that mode is exclusive.
type mode uint8

const (
	exclusive mode = iota
	reading        // rows
	writing        // rows, each step its own
	indexing
	altering // a table, without changing its rows or indexes
	asMember // one table of a family
	routing  // rows through a family's root
	inPass   // the database; plus the pass, so that passes do not overlap
)

// resource is anything that steps must use in order: the database, a table, a name.
type resource struct {
	mode   mode
	before *Step   // stands for all uses before the group
	group  []*Step // the latest uses, which commute
	// settled stands for all uses up to the last that was not an addition.
	settled *Step
}

// isAddition reports a use that leaves a table's rows and columns as they are.
// In a family it is any use of one member, whose own order tells more.
func (m mode) isAddition() bool { return m == indexing || m == altering || m == asMember }

// settled returns a step that follows every use so far, but for the additions at the end.
func (g *Graph) settled(r *resource) *Step {
	if r.mode.isAddition() {
		return r.settled
	}
	return g.join(r.group)
}

type use struct {
	resource *resource
	as       mode
}

// uses collects what one step uses.
type uses []use

func (u *uses) add(r *resource, as mode) {
	for i := range *u {
		if known := &(*u)[i]; known.resource == r {
			if known.as != as {
				known.as = exclusive
			}
			return
		}
	}
	*u = append(slices.Grow(*u, max(0, 4-len(*u))), use{r, as}) // few steps use more than four
}

// place appends a step, after every earlier one that it conflicts with.
func (g *Graph) place(step *Step, all uses) {
	for _, u := range all {
		r := u.resource
		if u.as == exclusive || u.as != r.mode {
			r.before = g.join(r.group)
			if !r.mode.isAddition() {
				r.settled = r.before
			}
			r.group, r.mode = nil, u.as
		}
		link(r.before, step)
		r.group = append(r.group, step)
	}
	g.add(step)
}

func (g *Graph) join(group []*Step) *Step {
	switch len(group) {
	case 0:
		return nil
	case 1:
		return group[0]
	}
	join := g.add(&Step{Shape: &noShape})
	for _, step := range group {
		link(step, join)
	}
	return join
}
