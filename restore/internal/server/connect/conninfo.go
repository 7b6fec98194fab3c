package connect

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Errors in this file do not quote their input: a stray space or a missing
// escape can put part of a password anywhere in it.

const (
	whitespace     = " \t\n\v\f\r"
	keywordLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
)

// parseDatabase reads the value of -d.
func parseDatabase(s string) (params, error) {
	for _, scheme := range []string{"postgresql://", "postgres://"} {
		if rest, ok := strings.CutPrefix(s, scheme); ok {
			return parseURI(rest)
		}
	}
	switch {
	case isOtherURIWithPassword(s):
		return nil, errors.New("a connection URI must start with postgresql:// or postgres://, with no quotes or spaces before it")
	case strings.Contains(s, "="):
		return parseKeywords(s)
	case s == "":
		return params{}, nil
	default:
		return params{"dbname": s}, nil
	}
}

// WithoutPasswords returns a value for -d that leads to the same database, and may be shown.
func WithoutPasswords(database string) string {
	p, err := parseDatabase(database)
	count := len(p)
	maps.DeleteFunc(p, func(keyword, _ string) bool {
		return strings.Contains(keyword, "password") || strings.HasSuffix(keyword, "_secret") || strings.HasPrefix(keyword, "scram_")
	})
	if err == nil && len(p) == count {
		return database
	}
	var settings []string
	for _, keyword := range slices.Sorted(maps.Keys(p)) {
		value := p[keyword]
		if value == "" || strings.ContainsAny(value, whitespace+`'\`) {
			value = sqltext.ConnectionValue(value)
		}
		settings = append(settings, keyword+"="+value)
	}
	return strings.Join(settings, " ")
}

// isOtherURIWithPassword spots a URI with a wrong scheme or stray quotes. Taken
// for a database name, it would end up in the server's log.
func isOtherURIWithPassword(s string) bool {
	scheme, rest, _ := strings.Cut(s, "://")
	user, rest, _ := strings.Cut(rest, ":")
	return !strings.Contains(scheme, "=") && !strings.Contains(user, "/") && strings.Contains(rest, "@")
}

func parseKeywords(s string) (params, error) {
	p := params{}
	for rest := strings.TrimLeft(s, whitespace); rest != ""; rest = strings.TrimLeft(rest, whitespace) {
		position := len(s) - len(rest) + 1
		keyword, after, found := strings.Cut(rest, "=")
		keyword = strings.TrimRight(keyword, whitespace)
		if !found || strings.ContainsAny(keyword, whitespace) {
			return nil, fmt.Errorf(`missing "=" after the word at byte %d of the connection string; put a value with spaces in single quotes`, position)
		}
		value, after, closed := cutValue(strings.TrimLeft(after, whitespace))
		if !closed {
			return nil, fmt.Errorf("unterminated quotes in the setting at byte %d of the connection string", position)
		}
		if err := p.set(keyword, value); err != nil {
			return nil, err
		}
		rest = after
	}
	return p, nil
}

func cutValue(s string) (value, rest string, closed bool) {
	s, quoted := strings.CutPrefix(s, "'")
	terminators := whitespace
	if quoted {
		terminators = "'"
	}
	var b []byte
	for i := 0; i < len(s); i++ {
		if strings.IndexByte(terminators, s[i]) >= 0 {
			return string(b), s[i+1:], true
		}
		if s[i] == '\\' {
			i++
			if i == len(s) {
				break
			}
		}
		b = append(b, s[i])
	}
	return string(b), "", !quoted
}

// parseURI reads [user[:password]@][host[:port][,...]][/dbname][?keyword=value[&...]].
// net/url rejects several hosts and escaped socket paths.
func parseURI(s string) (params, error) {
	parts := params{}
	if i := strings.IndexAny(s, "@/"); i >= 0 && s[i] == '@' {
		parts["user"], parts["password"], _ = strings.Cut(s[:i], ":")
		s = s[i+1:]
	}
	s, query, _ := strings.Cut(s, "?")
	s, parts["dbname"], _ = strings.Cut(s, "/")
	hosts, ports, err := splitAuthority(s)
	if err != nil {
		return nil, err
	}
	parts["host"], parts["port"] = hosts, ports
	p := params{}
	for keyword, escaped := range parts {
		if escaped == "" {
			continue
		}
		p[keyword], err = unescape(escaped)
		if err != nil {
			return nil, err
		}
	}
	if query == "" {
		return p, nil
	}
	for pair := range strings.SplitSeq(strings.TrimSuffix(query, "&"), "&") {
		if err := p.setFromQuery(pair); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func splitAuthority(s string) (hostList, portList string, err error) {
	if strings.Contains(s, "@") {
		return "", "", errors.New(`the connection URI has a second "@"; write it as %40 in a user name or password`)
	}
	var hosts, ports []string
	for item := range strings.SplitSeq(s, ",") {
		name, port, _ := strings.Cut(item, ":")
		if bracketed, ok := strings.CutPrefix(item, "["); ok {
			address, after, closed := strings.Cut(bracketed, "]")
			if !closed || address == "" || after != "" && after[0] != ':' {
				return "", "", errors.New("malformed IPv6 address in the connection URI; write [address] or [address]:port")
			}
			name, port = address, strings.TrimPrefix(after, ":")
		}
		hosts, ports = append(hosts, name), append(ports, port)
	}
	return strings.Join(hosts, ","), strings.Join(ports, ","), nil
}

func (p params) setFromQuery(pair string) error {
	if strings.Count(pair, "=") != 1 {
		return errors.New(`each parameter of the connection URI needs exactly one "="; write others as %3D`)
	}
	keyword, value, _ := strings.Cut(pair, "=")
	keyword, err := unescape(keyword)
	if err != nil {
		return err
	}
	value, err = unescape(value)
	if err != nil {
		return err
	}
	if keyword == "ssl" && value == "true" {
		keyword, value = "sslmode", "require"
	}
	return p.set(keyword, value)
}

func unescape(s string) (string, error) {
	s, err := url.PathUnescape(strings.Trim(s, " "))
	if err != nil {
		return "", errors.New(`invalid percent-encoding in the connection URI; write "%" as %25`)
	}
	return s, nil
}

func (p params) set(keyword, value string) error {
	if keyword == "requiressl" {
		p["sslmode"] = "prefer"
		if strings.HasPrefix(value, "1") {
			p["sslmode"] = "require"
		}
		return nil
	}
	if _, known := keywords[keyword]; known {
		p[keyword] = value
		return nil
	}
	if p["password"] != "" || p["sslpassword"] != "" || keyword == "" || strings.Trim(keyword, keywordLetters) != "" {
		return errors.New("invalid connection option (not shown, as it could be part of a password)")
	}
	return fmt.Errorf("invalid connection option %q", keyword)
}
