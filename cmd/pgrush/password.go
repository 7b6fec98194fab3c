package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// askPassword prompts on the terminal. Without one it reads a line of standard
// input as pg_restore does, unless that is where the archive comes from.
func askPassword(ctx context.Context, stdinIsFree bool) (string, error) {
	in, out := os.Stdin, os.Stderr
	if tty, err := os.OpenFile(terminalInput, os.O_RDWR, 0); err == nil {
		defer func() { _ = tty.Close() }()
		in = tty
	} else if !stdinIsFree {
		return "", errors.New("there is no terminal to ask for a password on; set PGPASSWORD or use a password file")
	}
	if tty, err := os.OpenFile(terminalOutput, os.O_RDWR, 0); err == nil {
		defer func() { _ = tty.Close() }()
		out = tty
	}

	read := func() ([]byte, error) { return bufio.NewReader(in).ReadBytes('\n') }
	fd := int(in.Fd())
	if state, err := term.GetState(fd); err == nil {
		// A signal leaves ReadPassword blocked, with the echo still off.
		defer func() { _ = term.Restore(fd, state) }()
		read = func() ([]byte, error) { return term.ReadPassword(fd) }
	}

	fmt.Fprint(out, "Password: ")
	defer fmt.Fprintln(out)
	var line []byte
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if err != nil && !errors.Is(err, io.EOF) {
			return "", fmt.Errorf("could not read the password: %w", err)
		}
		return strings.TrimRight(string(line), "\r\n"), nil
	}
}
