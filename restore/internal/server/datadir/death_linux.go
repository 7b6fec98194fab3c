package datadir

import "syscall"

// dieWithThread has the kernel stop a program even if the guard is killed along with pgrush.
func dieWithThread(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGQUIT }
