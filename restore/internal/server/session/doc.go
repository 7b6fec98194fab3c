// Package session opens connections, and keeps track of their settings and transactions.
//
// An Opener gives every connection of a run the dump's settings. Behind a transaction
// pooler it repeats them in each transaction, so that no other package needs to know.
package session
