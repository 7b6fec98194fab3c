package cmdline

import (
	"slices"
	"strings"
)

// spellOut rewrites each option as --name=value, following getopt_long where
// pflag differs: prefixes of long names work, -t=x names the table "=x",
// -test.x names "est.x", and --clean=false is a mistake. On an error it
// returns the options before it.
func spellOut(flags []Flag, args []string) (options, operands []string, err error) {
	s := scanner{flags: flags, rest: args}
	for len(s.rest) > 0 && err == nil {
		arg := s.next()
		switch {
		case arg == "--":
			return s.options, append(operands, s.rest...), nil
		case arg == "--help" || arg == "-?":
			err = question(Help)
		case arg == "--version" || arg == "-V":
			err = question(Version)
		case arg == "-io" || strings.HasPrefix(arg, "-io="):
			err = s.long(arg[1:])
		case strings.HasPrefix(arg, "--"):
			err = s.long(arg[2:])
		case len(arg) > 1 && arg[0] == '-':
			err = s.short(arg[1:])
		default:
			operands = append(operands, arg)
		}
	}
	return s.options, operands, err
}

// question ends the scan with the mode that answers it.
type question Mode

func (question) Error() string { return "nothing else is done" }

type scanner struct {
	flags   []Flag
	rest    []string
	options []string
}

func (s *scanner) next() string {
	arg := s.rest[0]
	s.rest = s.rest[1:]
	return arg
}

func (s *scanner) add(f Flag, value string) {
	s.options = append(s.options, "--"+f.Name+"="+value)
}

func (s *scanner) long(arg string) error {
	prefix, value, hasValue := strings.Cut(arg, "=")
	matches := expand(s.flags, prefix)
	if len(matches) == 0 {
		return syntaxErrorf("unrecognized option '--%s'", arg)
	}
	if len(matches) > 1 {
		var names string
		for _, f := range matches {
			names += " '--" + f.Name + "'"
		}
		return syntaxErrorf("option '--%s' is ambiguous; possibilities:%s", arg, names)
	}
	f := matches[0]
	if f.Arg == "" && hasValue {
		return syntaxErrorf("option '--%s' doesn't allow an argument", f.Name)
	}
	if f.Arg != "" && !hasValue {
		if len(s.rest) == 0 {
			return syntaxErrorf("option '--%s' requires an argument", f.Name)
		}
		value = s.next()
	}
	s.add(f, value)
	return nil
}

func (s *scanner) short(letters string) error {
	for letters != "" {
		letter := letters[:1]
		letters = letters[1:]
		i := slices.IndexFunc(s.flags, func(f Flag) bool { return f.Short == letter })
		if i < 0 {
			return syntaxErrorf("invalid option -- '%s'", letter)
		}
		if s.flags[i].Arg == "" {
			s.add(s.flags[i], "")
			continue
		}
		value := letters
		if value == "" {
			if len(s.rest) == 0 {
				return syntaxErrorf("option requires an argument -- '%s'", letter)
			}
			value = s.next()
		}
		s.add(s.flags[i], value)
		break
	}
	return nil
}
