package preflight

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

const availableSQL = "SELECT name FROM pg_available_extensions"

// checkExtensions finds the extensions whose files the server lacks.
func (c *checker) checkExtensions() {
	for _, it := range c.in.Items {
		if it.Kind == kind.Extension && c.installs(it) && c.target.available.lacks(it.Tag) {
			c.report(Problem{
				Topic: MissingExtension, Name: it.Tag, Message: missingMessage("extension", it.Tag, onServer, 1),
				Cure: "install its package on the server, or leave it and what uses it out of the restore",
			}, it)
		}
	}
}

// installs reports whether an extension's entry, which says IF NOT EXISTS, has any work to do.
func (c *checker) installs(extension *selection.Item) bool {
	return c.target.installed.lacks(extension.Tag) && !extension.Tentative || c.drops[extension.DumpID]
}

// mayUseExtension reports whether an entry may rest on what a selected extension
// creates, which no archive lists. Plain SQL has no dependencies to rule that out.
func (c *checker) mayUseExtension(it *selection.Item) bool {
	return it.Text != nil && it.Kind != kind.Extension || slices.ContainsFunc(it.Dependencies, func(id int) bool {
		needed := c.in.Selection.ByID(id)
		return needed != nil && needed.Kind == kind.Extension && needed.Wanted()
	})
}
