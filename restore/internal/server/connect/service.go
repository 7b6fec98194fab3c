package connect

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/jackc/pgservicefile"
)

// serviceFileKey records where the service was found.
const serviceFileKey = "servicefile"

// libpq has one such directory compiled in; these are the common packagers' choices.
var systemConfigDirs = []string{
	"/etc/postgresql-common",
	"/etc/sysconfig/pgsql",
	"/etc/postgresql",
	"/etc",
	"/opt/homebrew/etc/postgresql",
	"/usr/local/etc/postgresql",
	"/usr/local/pgsql/etc",
}

// findService returns the first definition of a service; the user's file comes first.
func findService(name string) (params, error) {
	for _, path := range serviceFiles() {
		file, err := pgservicefile.ReadServicefile(path)
		if err != nil {
			return nil, fmt.Errorf("could not read service file %q: %w", path, err)
		}
		for _, service := range file.Services {
			if service.Name != name {
				continue
			}
			p := params{}
			for k, v := range service.Settings {
				if k == "service" {
					return nil, fmt.Errorf("service %q in %q names another service, which is not supported", name, path)
				}
				// set does not name a misspelt keyword once it has seen a password, so each gets its own params.
				one := params{}
				if err := one.set(k, v); err != nil {
					return nil, fmt.Errorf("service %q in %q: %w", name, path, err)
				}
				p.fillFrom(one)
			}
			p[serviceFileKey] = path
			return p, nil
		}
	}
	return nil, fmt.Errorf("definition of service %q not found; set PGSERVICEFILE to the file that holds it", name)
}

func serviceFiles() []string {
	var files []string
	if path := os.Getenv("PGSERVICEFILE"); path != "" {
		files = append(files, path)
	} else if path := userFile(".pg_service.conf", ".pg_service.conf"); exists(path) {
		files = append(files, path)
	}
	dirs := systemConfigDirs
	if dir := os.Getenv("PGSYSCONFDIR"); dir != "" {
		dirs = []string{dir}
	}
	for _, dir := range dirs {
		if path := filepath.Join(dir, "pg_service.conf"); exists(path) {
			files = append(files, path)
		}
	}
	return files
}
