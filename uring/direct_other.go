//go:build !linux

package uring

import "os"

func bypassCache(*os.File) bool { return false }
