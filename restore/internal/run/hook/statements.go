package hook

// Statements returns the file's SQL, one statement at a time.
func (f *File) Statements() []string {
	all := make([]string, len(f.statements))
	for i, st := range f.statements {
		all[i] = st.request.SQL
	}
	return all
}
