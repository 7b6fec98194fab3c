package message

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pgrush/pgrush/restore"
)

const (
	stars = "********"
	// pg_dump doubles the quotes in a literal under every setting.
	literal    = `(E?'(?:[^']|'')*(?:'|$))`
	queryText  = `\S*[^\s"':;,.)]`
	identifier = `("(?:[^"]|"")*"|[\pL_][\pL\pN_$]*)`
)

// The patterns are compiled on first use: most runs print nothing.
var (
	// Quoted names are matched whole, so that an apostrophe in one does not open a literal.
	namedLiteral = lazy(`(?:` + identifier + `\s+)?` + literal + `|"(?:[^"]|"")*"`)
	secretName   = lazy(`(?i)passw|passphrase|pwd|secret|token|credential|_key|^"?conn(ection|info|str|_str)`)
	userMapping  = lazy(`(?i)^\s*(CREATE|ALTER) USER MAPPING`)
	roleCommand  = lazy(`(?i)\b(CREATE|ALTER)\s+(ROLE|USER|GROUP)\s`)
	// A script may quote a password in any way, or forget to. The second group is the tag of a dollar quote.
	scriptPassword = lazy(`(?i)\bPASSWORD\b\s*((\$[\pL\pN_]*\$)|(?:U&|E)?'(?:[^']|'')*'|"(?:[^"]|"")*"|[^\s;]+)`)
	// These two also apply inside function bodies, where quotes need not pair up.
	rolePassword    = lazy(`(?i)(\bPASSWORD\s+)` + literal)
	keywordPassword = lazy(`(?i)((?:password|\bpwd)\s*=\s*)(?:''(?:\\+''|[^'])+''|'(?:\\.|[^'\\])*'|(?:\\.|[^\s'\\])+)`)
	// A store takes a token as the user's name too. A connection URI keeps its user, to be recognisable.
	webUser = lazy(`(?i)(\b(?:https?|s3)://)[^\s:/?@]+@`)
	// The query of a URL, or of whatever is left of one that is signed. Closing punctuation is the message's.
	urlQuery    = lazy(`(?i)((?:\w:/|\b(?:https?|s3):)[^\s?]*\?)` + queryText)
	signedQuery = lazy(`(?i)([?&])(?:\S*&)?(?:amp;)?(?:x-amz-[\w-]+|x-goog-[\w-]+|[\w-]*(?:signature|token)|sig)=` + queryText)
	uriPassword = lazy(`(://[^\s:/]*:)\S*@`)
)

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Mask hides the passwords of any connection strings in a text, and the queries of its URLs.
func Mask(s string) string {
	if strings.Contains(s, "=") && mentions(s, "password", "pwd") {
		s = keywordPassword().ReplaceAllString(s, "${1}"+stars)
	}
	if strings.Contains(s, "://") {
		s = uriPassword().ReplaceAllString(s, "${1}"+stars+"@")
		s = webUser().ReplaceAllString(s, "${1}"+stars+"@")
	}
	if strings.ContainsAny(s, "?&") {
		s = signedQuery().ReplaceAllString(urlQuery().ReplaceAllString(s, "${1}"+stars), "${1}"+stars)
	}
	return s
}

// mentions is a quick test that saves running the slow patterns on long INSERT statements.
func mentions(s string, words ...string) bool {
	s = strings.ToLower(s)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(s, word) })
}

// secretLiterals finds the literals of a statement that may hold a password.
// A foreign data wrapper can give its password option any name, so in a user
// mapping every literal counts, except the user's name.
func secretLiterals(command string) []string {
	if strings.HasPrefix(command, "INSERT INTO ") {
		return nil // its literals have no names
	}
	mapping := userMapping().MatchString(command)
	var secrets []string
	for _, m := range namedLiteral().FindAllStringSubmatch(command, -1) {
		name, value := strings.Trim(m[1], `"`), m[2]
		if value != "" && (secretName().MatchString(name) || mapping && name != "user" && name != "username") {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// rolePasswords finds the passwords of the statements that create or change a role, with their quotes.
func rolePasswords(command string) []string {
	if !mentions(command, "password") || !roleCommand().MatchString(command) || userMapping().MatchString(command) {
		return nil
	}
	var secrets []string
	for _, m := range scriptPassword().FindAllStringSubmatchIndex(command, -1) {
		secret, isDollarQuote := command[m[2]:m[3]], m[4] >= 0
		if isDollarQuote {
			tag := secret
			body, _, closed := strings.Cut(command[m[3]:], tag)
			secret = tag + body
			if closed {
				secret += tag
			}
		}
		if !strings.EqualFold(secret, "NULL") {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// MaskFailure hides passwords in a failed statement, and wherever the server's
// answer quotes them.
func MaskFailure(f restore.Failure) restore.Failure {
	var pairs []string
	for _, secret := range slices.Concat(rolePasswords(f.Command), secretLiterals(f.Command)) {
		pairs = append(pairs, secret, "'"+stars+"'")
	}
	hide := strings.NewReplacer(pairs...)
	for _, field := range []*string{&f.Message, &f.Detail, &f.Hint, &f.Context, &f.Command, &f.Cause, &f.Cure} {
		*field = hide.Replace(*field)
		if mentions(*field, "password") {
			*field = rolePassword().ReplaceAllString(*field, "${1}'"+stars+"'")
		}
		*field = Mask(*field)
	}
	return f
}
