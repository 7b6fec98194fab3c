//go:build !unix

package connect

import "io/fs"

// Permission bits say nothing about access here.
func keyIsExposed(fs.FileInfo) bool { return false }
