// Package subset picks tables together with all that belongs to them, or leaves them out with it.
//
// pg_restore's options judge each entry by its own name, so a table comes without
// its indexes, and cannot be left out at all. The passes here follow those options,
// and change their verdict by what package objects has read from the SQL.
//
// They never ask the target. What should be created only where the target lacks
// it becomes a DO block that looks first, so that a script does the same as a
// restore, and a resumed run has the same plan as the first.
package subset
