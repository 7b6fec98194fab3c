package selection

import (
	"path"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxSuggestBytes bounds the names compared by edit distance, whose cost is quadratic.
const maxSuggestBytes = 256

// Suggest returns advice on a name that matched nothing. Names from the archive
// pass through toUTF8.
func (s *Selection) Suggest(name Name, toUTF8 func(string) string) string {
	best, rank := s.nearest(name, toUTF8)
	flag := name.Kind.Flag()
	switch rank {
	case sameName:
		return "the archive has it, but the other options leave it out"
	case sameText:
		return "names compare byte for byte: spell this one in the archive's encoding, or pick it with -L"
	case withSchema:
		return flag + " takes no schema: use -n " + shellWord(best.schema) + " " + flag + " " + shellWord(best.name)
	case asPattern:
		return flag + " takes no pattern: repeat it for each name, as in " + flag + " " + shellWord(best.name)
	case noMatch:
		return "-l lists the names in the archive"
	}
	return "did you mean " + flag + " " + shellWord(best.name) + "?"
}

type candidate struct{ schema, name string }

// How near a candidate is; less is nearer.
const (
	sameName = iota
	sameText
	withSchema
	otherSpelling // case, quotes or spacing
	partOfTag     // a function without its arguments, a trigger without its table
	asPattern
	typo    // plus the number of edits
	noMatch = typo + 3
)

func (s *Selection) nearest(given Name, toUTF8 func(string) string) (best candidate, rank int) {
	rank = noMatch
	loose := loosen(given.Text)
	var previous candidate
	for _, it := range s.Items {
		c, ok := candidateOf(it, given.Kind)
		if !ok || c == previous || inLedger(it) {
			continue
		}
		previous = c
		if c.name == given.Text {
			return c, sameName
		}
		c = candidate{toUTF8(c.schema), toUTF8(c.name)}
		if r := c.rank(given, loose); r < rank {
			best, rank = c, r
		}
	}
	return best, rank
}

func candidateOf(it *Item, wanted NameKind) (candidate, bool) {
	if wanted != SchemaName {
		own, named := nameKindOf(it.Kind)
		return candidate{it.Namespace.String, it.Tag}, named && own == wanted
	}
	return candidate{name: it.Namespace.String}, it.Namespace.String != ""
}

func (c candidate) rank(given Name, loose string) int {
	name := loosen(c.name)
	switch {
	case c.name == given.Text:
		return sameText
	case c.schema != "" && strings.Contains(loose, ".") && loosen(c.schema)+"."+name == loose:
		return withSchema
	case name == loose:
		return otherSpelling
	case given.Kind == FunctionName && routineName(name) == routineName(loose),
		given.Kind == TriggerName && (strings.HasSuffix(c.name, " "+given.Text) || name == strings.ReplaceAll(loose, ".", "")):
		return partOfTag
	case len(name) > maxSuggestBytes || len(loose) > maxSuggestBytes:
		return noMatch
	}
	if strings.ContainsAny(loose, "*?") {
		if matched, _ := path.Match(loose, name); matched { // a malformed pattern matches nothing
			return asPattern
		}
	}
	allowed := min(len(loose)/2, noMatch-typo-1)
	if max(len(name)-len(loose), len(loose)-len(name)) <= allowed {
		if edits := levenshtein.ComputeDistance(name, loose); edits <= allowed {
			return typo + edits
		}
	}
	return noMatch
}

var dropQuotesAndSpaces = strings.NewReplacer(`"`, "", " ", "")

func loosen(name string) string { return strings.ToLower(dropQuotesAndSpaces.Replace(name)) }

func routineName(signature string) string {
	name, _, _ := strings.Cut(signature, "(")
	return name
}

// shellWord quotes a name so that advice can be pasted into a shell.
func shellWord(s string) string {
	plain := func(r rune) bool {
		return r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
	}
	if s != "" && strings.TrimFunc(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
