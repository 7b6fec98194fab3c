// Package task commits work on a session.
//
// pg_restore sends one statement at a time, and each succeeds or fails alone.
// That costs a round trip and a commit for every statement. A Runner gets the
// same result with fewer of both: it sends small tasks as a batch in one
// transaction, and replays them one by one only if that fails.
//
//	Task    a step made ready for one session
//	Runner  runs Tasks and tells the journal
//	Regime  when the Runner commits: Autocommit, Recorded, Noted or Outer
//
// A statement that the server refuses is a *diag.Failure, and the run goes
// on. An error ends the attempt, and the connection is not used again.
package task
