package restore

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/mask"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
)

// Masking replaces the values of some columns before their rows leave the program. It applies to Run, Drill, DryRun and Script.
type Masking struct {
	// Rules holds masks as [SCHEMA.]TABLE.COLUMN=RULE, in UTF-8. A RULE is null, value:TEXT, hash or email.
	Rules []string
	// Key is the secret behind hash and email. If it is empty, each run has a random one.
	Key []byte
}

// AddFile adds the masks in a file, one a line. Errors call the file name.
func (m *Masking) AddFile(name string, r io.Reader) error {
	before := len(m.Rules)
	err := selection.ReadLines(r, func(line string) error {
		m.Rules = append(m.Rules, line)
		_, err := mask.Parse(line)
		return err
	})
	if err == nil && len(m.Rules) == before {
		err = errors.New("it has no mask, so every value would go through")
	}
	if err != nil {
		return fmt.Errorf(`could not use mask file "%s": %w`, name, err)
	}
	return nil
}

func (m *Masking) parse() (masks []mask.Mask, err error) {
	for _, text := range m.Rules {
		parsed, err := mask.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("invalid mask %q: %w", text, err)
		}
		masks = append(masks, parsed)
	}
	return masks, nil
}

// spelled is the same for any order and spelling of the rules.
func (m *Masking) spelled() []string {
	texts := slices.Clone(m.Rules)
	masks, _ := m.parse() // Validate reports what is wrong with them
	for i, parsed := range masks {
		texts[i] = parsed.String()
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// keyDigest lets a ledger know the key without holding it.
func (m *Masking) keyDigest() string {
	if len(m.Key) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(append([]byte("pgrush ledger\x00"), m.Key...)))
}

// needsRandomKey reports whether the result would differ from run to run.
func (m *Masking) needsRandomKey() bool {
	masks, _ := m.parse() // Validate reports what is wrong with them
	return len(m.Key) == 0 && slices.ContainsFunc(masks, mask.Mask.IsKeyed)
}

func (o *Options) validateMasking() error {
	switch m := &o.Mask; {
	case len(m.Key) > 0 && len(m.Rules) == 0:
		return errors.New("option --mask-key requires option --mask or --mask-file")
	case o.Load.Resume && m.needsRandomKey():
		return errors.New("option --resume needs --mask-key for the rules hash and email, since a random key would differ from run to run")
	}
	_, err := o.Mask.parse()
	return err
}

// drawMaskKey follows Validate.
func (j *job) drawMaskKey() {
	if j.hasRandomKey = j.Mask.needsRandomKey(); j.hasRandomKey {
		j.Mask.Key = []byte(rand.Text())
	}
}

// set returns nil if there are no masks.
func (m *Masking) set() *mask.Set {
	if masks, _ := m.parse(); len(masks) > 0 {
		return mask.NewSet(masks, m.Key)
	}
	return nil
}
