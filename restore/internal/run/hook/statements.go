package hook

// Statements returns the file's SQL, one statement at a time.
func (f *File) Statements() []string {
	all := make([]string, len(f.statements))
	for i, st := range f.statements {
		all[i] = st.request.SQL
	}
	return all
}

// Line is a statement with its place in the file.
type Line struct {
	SQL     string
	Line    int64
	HasRows bool
}

// Lines leaves out psql's commands.
func (f *File) Lines() (lines []Line) {
	for _, st := range f.statements {
		if st.request.SQL != "" {
			lines = append(lines, Line{st.request.SQL, st.line, st.request.Copy})
		}
	}
	return lines
}
