package selection

// Selector judges entries one at a time, for plain SQL, which has no table of
// contents to judge as a whole. It does not reorder them.
type Selector struct {
	// Selection grows with each item. Its Unmatched is set by Finish.
	Selection *Selection
	rules     *rules
}

// NewSelector returns a Selector that has seen no entry.
func NewSelector(opts Options) *Selector {
	sel := &Selection{Schemaless: true, byID: map[int]*Item{}}
	return &Selector{Selection: sel, rules: newRules(&opts, sel)}
}

// Listed reports whether Options.List, if there is one, has an item.
func (s *Selector) Listed(it *Item) bool { return !s.rules.UseList || s.rules.listed[it.DumpID] }

// Judge sets the parts of an item that the options want.
func (s *Selector) Judge(it *Item) { s.rules.judge(it, it.Section) }

// Add makes a judged item part of the Selection.
func (s *Selector) Add(it *Item) {
	sel := s.Selection
	sel.Items, sel.byID[it.DumpID] = append(sel.Items, it), it
	sel.Schemaless = sel.Schemaless && !it.wantsDefinition()
}

// Finish follows the last item. If StrictNames fails, its error is a *NotFoundError.
func (s *Selector) Finish() error { return s.rules.finish() }

// Of returns a Selection of some judged items.
func Of(items []*Item) *Selection {
	sel := &Selection{Items: items, byID: make(map[int]*Item, len(items))}
	for _, it := range items {
		sel.byID[it.DumpID] = it
	}
	return sel
}
