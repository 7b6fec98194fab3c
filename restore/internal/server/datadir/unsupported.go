//go:build !unix

package datadir

import (
	"io/fs"
	"os"
	"os/exec"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// Every run ends at accountFor on this platform, which has neither the guard nor peer logins.
var errUnsupported = diag.Refusef("a new data directory cannot be made on this operating system; restore into a running server with -d")

type (
	account struct{ name string }
	guard   struct{}
	process struct {
		ended chan struct{}
		err   error
	}
)

func accountFor(string) (account, error)                                 { return account{}, errUnsupported }
func (account) isOther() bool                                            { return false }
func (account) owns(fs.FileInfo) bool                                    { return false }
func (account) checkOwner(string) error                                  { return errUnsupported }
func (account) own(*os.Root, string) error                               { return errUnsupported }
func giveBack(*os.Root, fs.FileInfo) error                               { return errUnsupported }
func tryLock(*os.File) (bool, error)                                     { return false, errUnsupported }
func cannotFlush(error) bool                                             { return false }
func startGuard(account, account, []*os.File, ...string) (*guard, error) { return nil, errUnsupported }
func (*guard) dismiss()                                                  {}
func (*guard) start(*exec.Cmd) (*process, error)                         { return nil, errUnsupported }
func (*process) shutDown()                                               {}
func (*process) abort()                                                  {}
