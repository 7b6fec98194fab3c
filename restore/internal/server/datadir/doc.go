// Package datadir makes a new data directory, and runs a private server on it.
//
// No server may start on the directory until it is whole and durable, and a run that is
// killed must be able to start over without touching a file of the user's. So the cluster
// grows in a marked folder inside the directory, and without its configuration file:
//
//	DIR/
//	  pgrush-work/
//	    made-by-pgrush     says that all of this folder may be removed
//	    data/              what initdb made
//	    postgresql.conf    given to the private server by name
//	    tablespaces/
//	    moved              the names that are moved up; written before the first is
//
// [Cluster.Publish] flushes every file, moves the contents of data/ up into DIR, and moves
// PG_VERSION last. That one rename makes DIR a data directory. A directory that the user
// names for the WAL or for a tablespace is filled in the same way.
//
// Nothing outlives the run. A guard (guard_unix.go) stops the server if this process is killed.
package datadir
