// Package stmt recognises SQL statements.
package stmt
