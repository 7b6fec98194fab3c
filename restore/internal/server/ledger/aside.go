package ledger

// SetAside removes the ledger inside the caller's transaction, so that the SQL which
// follows does not find it. Called before the commit, putBack makes it anew. No other session misses it.
func SetAside(c Conn, serverMajor int) (putBack func() error, err error) {
	found, err := Read(c)
	if found == nil {
		return func() error { return nil }, err
	}
	return func() error {
		decoded, err := IsDecoded(c, serverMajor)
		if err == nil {
			err = Create(c, found.Identity, found.Records, decoded)
		}
		if err != nil || !found.Crashed {
			return err
		}
		return c.Exec(`DELETE FROM ` + schema + `.uptime`)
	}, Remove(c)
}
