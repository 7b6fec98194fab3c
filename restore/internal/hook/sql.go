package hook

// SQL returns the file's statements.
func (f *File) SQL() (all []string) {
	for _, st := range f.statements {
		all = append(all, st.request.SQL)
	}
	return all
}
