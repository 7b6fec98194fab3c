package preflight

// checkTablespaces finds missing tablespaces. A table goes elsewhere after an error; a database is not created.
func (c *checker) checkTablespaces() {
	c.found.MissingTablespaces = map[string]bool{}
	for name, items := range c.tablespaceUsers().sorted {
		if c.target.tablespaces.lacks(name) {
			c.found.MissingTablespaces[name] = true
			c.report(Problem{
				Topic: MissingTablespace, Name: name, Fails: []Class{Schema},
				Message: missingMessage("tablespace", name, onServer, len(items)),
				Cure:    c.createTablespace(name) + ", or pass --no-tablespaces",
			})
		}
	}
	if name := c.databaseOptions()["TABLESPACE"]; name != "" && c.target.tablespaces.lacks(name) {
		c.report(Problem{
			Topic: MissingTablespace, Name: name,
			Message: `tablespace "` + name + `" of database "` + c.database.Tag + `" is missing ` + onServer,
			Cure:    c.createTablespace(name) + ", or " + c.createYourself(),
		}, c.database)
	}
}

func (c *checker) tablespaceUsers() users {
	found := users{}
	for _, it := range c.in.Items {
		if it.Tablespace.String != "" && !c.options.NoTablespaces {
			found.add(it.Tablespace.String, it)
		}
	}
	return found
}

func (c *checker) createTablespace(name string) string {
	return "run CREATE TABLESPACE " + c.ident(name) + " LOCATION 'an empty directory'"
}
