package cmdline

import (
	"bytes"
	"fmt"
	"io"
)

func maskFlags() []Flag {
	const sending = Restore | DryRun | Script
	return []Flag{
		{Name: "mask", Arg: "TABLE.COLUMN=RULE", Help: "replace a column's values by null, value:TEXT, hash or email; repeatable", Own: true, modes: sending,
			set: filled(collect(func(p *parser) *[]string { return &p.Options.Mask.Rules }))},
		{Name: "mask-file", Arg: "FILE", Help: "read masks from FILE, one a line; repeatable", Own: true, modes: sending, set: filled(addMaskFile)},
		{Name: "mask-key", Arg: "FILE", Help: "take the secret for hash and email from FILE (default: a random one)", Own: true, modes: sending, set: filled(setMaskKey)},
	}
}

func addMaskFile(p *parser, f Flag, name string) error {
	return p.readFile(f, "mask", name, func(file io.Reader) error { return p.Options.Mask.AddFile(name, file) })
}

// maxKeyBytes stops a wrong file early.
const maxKeyBytes = 64 << 10

// setMaskKey leaves out what editors add to a line of text, so that a key survives being copied.
func setMaskKey(p *parser, f Flag, name string) error {
	return p.readFile(f, "key", name, func(file io.Reader) error {
		content, err := io.ReadAll(io.LimitReader(file, maxKeyBytes+1))
		key := bytes.TrimSpace(bytes.TrimPrefix(content, []byte("\uFEFF")))
		switch {
		case err != nil:
			return fmt.Errorf(`could not read key file "%s": %w`, name, err)
		case p.Options.Mask.Key != nil:
			return fmt.Errorf("option %s may be given only once", f.Label())
		case len(key) == 0 || len(content) > maxKeyBytes:
			return fmt.Errorf(`key file "%s" must hold from 1 byte to 64 KiB; make one with: openssl rand -hex 32`, name)
		}
		p.Options.Mask.Key = key
		return nil
	})
}
